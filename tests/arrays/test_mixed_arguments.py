"""A list or a number among a call's arrays is either taken, or refused as what it is."""

import pytest

import sdgemm


@pytest.mark.needs("torch")
def test_a_tensor_takes_a_number_as_its_weight_but_not_a_list():
    import torch

    assert sdgemm.sum(torch.ones(3), weights=2).item() == 6
    assert sdgemm.sum(torch.ones(3), weights=True).item() == 3
    assert sdgemm.sum(torch.ones(3), weights=0.1).item() == sdgemm.sum([1, 1, 1], weights=0.1)
    with pytest.raises(TypeError, match="x is a torch array and weights is a list"):
        sdgemm.sum(torch.ones(3), weights=[1, 2, 3])


def test_a_count_in_the_place_of_the_base_is_pointed_to_k():
    with pytest.raises(TypeError, match="pass k=2"):
        sdgemm.nearest([[0], [1], [3]], 2)
