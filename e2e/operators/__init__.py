"""For each of PyTorch's operators, its valid calls: dtypes, values, options and shapes."""
