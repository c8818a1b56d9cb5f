"""Conformance suites for plugins, and a scripted agent for testing evals."""

from niceeval.testing.sandbox import SandboxConformance

__all__ = ["SandboxConformance"]
