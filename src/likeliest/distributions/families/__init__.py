"""One file per family, named as users name it. `catalogue` finds whatever is here."""
