"""The terminal app. `app.launch` opens it; `shell` is its state and `actions` the keys."""
