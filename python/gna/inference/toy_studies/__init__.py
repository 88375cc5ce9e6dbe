"""Fitting many toys of one point: pulls, coverage and the goodness of fit."""
