"""The experiment that the Silca, Streche and Smuche papers share."""
