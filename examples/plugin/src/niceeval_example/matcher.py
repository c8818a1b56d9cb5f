"""A match on the length of a text."""

from niceeval.expect import Match, Result


class MaxWords(Match):
    def __init__(self, n: int) -> None:
        # The name and options are saved with each result.
        super().__init__("max_words", n=n)
        self._most = n

    def evaluate(self, subject: object) -> Result:
        if not isinstance(subject, str):
            return Result("mismatched", "needs text", wrong_type=True)
        words = len(subject.split())
        return Result("matched") if words <= self._most else Result("mismatched", f"it has {words} words")


def max_words(n: int) -> Match:
    return MaxWords(n)
