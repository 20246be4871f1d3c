"""`python -m hmilkit`."""

from hmilkit.cli import main

if __name__ == "__main__":
    main()
