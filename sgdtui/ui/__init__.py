"""The terminal app. `app.launch` opens it; `shell` is the screen and `actions` the keys."""
