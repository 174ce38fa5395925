"""`python -m svmkit`."""

from svmkit.cli import main

if __name__ == "__main__":
    main()
