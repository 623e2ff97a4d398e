"""The tests, in folders that mirror sdgemm's packages.

This file keeps them under the name `tests`, so that tests/torch and tests/statistics cannot shadow the real modules.
"""
