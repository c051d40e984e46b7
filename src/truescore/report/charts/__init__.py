"""One function per chart: it draws a result's document on matplotlib axes."""
