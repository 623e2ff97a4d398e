"""The tuner behind `sdgemm tune`, which searches for faster kernel configurations on the user's own device."""
