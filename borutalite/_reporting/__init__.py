"""Tables, messages and plots that present the results of a fit."""
