"""The experimenter's console: operations that know no request, and `pages`, which show them."""
