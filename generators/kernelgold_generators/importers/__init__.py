"""`kernelgold import`: one reader per format fills a SuiteBuilder, which is then installed."""
