site_name: Clearwood
site_description: Machine learning written from scratch in Python, which you can read, check and ship
use_directory_urls: false  # So that site/index.html works without a server.
exclude_docs: hooks/

theme:
  name: material
  font: false
  palette:
    primary: teal
  features: [navigation.sections, content.code.copy]
extra_css: [style.css]

plugins: [search]
hooks: [docs/hooks/source.py, docs/hooks/api.py]
markdown_extensions:
  - pymdownx.highlight:
      anchor_linenums: true
  - pymdownx.superfences
  - toc:
      permalink: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start: index.md
  - Installing: installing.md
  - Guides:
      - From a file to a report: from-file-to-report.md
      - From a prediction to a decision: decisions.md
      - Reading tables: reading-tables.md
      - Dates, text and names: derived-columns.md
      - The report: report.md
      - Explaining: explaining.md
      - Debugging: debugging.md
      - Exporting: exporting.md
      - Your own criterion, loss or estimator: your-own.md
      - Dask: dask.md
      - Coming from scikit-learn or LightGBM: from-scikit-learn.md
  - Models:
      - Decision trees: trees.md
      - Forests and boosting: forests-and-boosting.md
      - Additive models: additive-models.md
      - Linear models: linear-models.md
      - k-means: k-means.md
      - Neural networks: networks.md
  - The zoo:
      - Images and text: zoo.md
      - Segmentation: zoo-segmentation.md
      - Detection: zoo-detection.md
      - Control: zoo-control.md
      - Generating: zoo-generative.md
  - How it works:
      - A tree: how-trees-work.md
      - The watermelon example: watermelon.md
      - Forests and boosting: how-ensembles-work.md
      - Additive models: how-additive-models-work.md
      - Linear models: how-linear-models-work.md
      - k-means: how-k-means-works.md
      - A backward pass: how-networks-work.md
      - Architecture: architecture.md
  - Reference:
      - Command line: command-line.md
      - API: api.md
      - Metrics, splits and data: metrics.md
      - Model files: model-files.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
