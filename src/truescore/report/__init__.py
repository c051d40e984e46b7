"""Text, charts and the page. They draw a result's document and compute nothing."""
