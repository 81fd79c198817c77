"""Run the command as `python -m likeliest`."""

from likeliest.cli.main import main

if __name__ == "__main__":
    main()
