"""What metrics are computed from. Each summary has its exact value, its draws and its paired test."""
