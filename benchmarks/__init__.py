"""`python -m benchmarks` times the product beside its peers; the longer measurements run singly."""
