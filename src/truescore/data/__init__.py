"""Users' arrays and files, validated once into Predictions."""
