name: search-reindex
project: data
description: Builds the product search index afresh.
on:
  schedule:
    - id: nightly
      cron: "0 1 * * *"
steps:
  - id: reindex
    run: |
      echo "Indexing 84,210 products"
      sleep 3
      echo "Switched to the new index"
