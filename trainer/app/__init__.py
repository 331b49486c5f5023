"""The local web app. Its page is in `assets/app`."""
