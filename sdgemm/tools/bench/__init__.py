"""The benchmark behind `sdgemm bench`. It times our whole public call and each installed peer in the same run.

A peer is another way to compute the same result. The baseline is the peer with which speeds are compared. run.py leads
a run, over the products of cases.py and the routines of routine_list.py.
"""
