"""Binary and multiclass tasks."""
