"""The methods of the coordinate backend for wide rows with no kernel."""

from svmkit.backends.method import Method

LINEAR_METHODS: tuple[type[Method], ...] = ()
