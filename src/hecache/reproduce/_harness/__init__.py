"""What every experiment uses: measuring, results, plots, data and servers."""
