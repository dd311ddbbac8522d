"""`python -m imgsub`."""

from imgsub.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
