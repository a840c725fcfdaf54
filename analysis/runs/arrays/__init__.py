"""All that findings and reports know of arrays: their features, and the words for those."""
