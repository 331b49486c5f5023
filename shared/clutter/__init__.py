"""Things on a reef that are not oysters, so that a model learns the difference."""
