"""`python -m hybrid_rag` is the `hybrid-rag` command."""

from hybrid_rag.cli import main

if __name__ == "__main__":
    main()
