from tests.real_programs.user import mock  # noqa: F401
