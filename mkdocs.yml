site_name: svmkit
site_description: State an SVM once, solve it with any solver, and get a certified answer.
strict: true
# Pages then link to files, so the site can also be read straight from a disk.
use_directory_urls: false
hooks: [docs/theme/hooks.py]
exclude_docs: |
  theme/hooks.py
  __pycache__/
not_in_nav: examples/
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md, examples]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # The reader's own fonts: the site loads nothing from the network.
  font: false
  icon:
    logo: material/vector-line
  features: [content.code.copy, navigation.footer, navigation.tabs, navigation.top, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/weather-sunny, name: Switch to light mode }
extra_css: [theme/manual.css]

markdown_extensions:
  - admonition
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search:
      # Also at dots and underscores, so that "proba" finds predict_proba.
      separator: '[\s\-.,:_()\[\]"`/=]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            line_length: 88
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Fit a model: getting-started.md
      - Swap the solver: backends.md
      - Write a formulation: cvxpy.md
      - Compare: comparing.md
      - Tune: tuning.md
      - Run a study: studies.md
      - Large data: large-data.md
      - Dask and clusters: dask.md
      - The command line: command-line.md
      - Data files: data-files.md
      - Coming from scikit-learn: scikit-learn.md
      - Coming from LIBSVM: libsvm.md
      - Export a model: export.md
      - Serve a model: serving.md
      - Kernels: kernels.md
      - Predictions and probabilities: predictions.md
      - Plots and paths: plots.md
      - Beyond one convex problem: nonconvex.md
      - General convex problems: problems.md
      - Extend svmkit: extending.md
      - Run the benchmarks: running-benchmarks.md
  - Explanations:
      - The formulations: formulations.md
      - The certificate: certificate.md
      - Plans and routes: plans.md
      - The methods: methods.md
      - Architecture: architecture.md
      - Benchmarks: benchmarks.md
      - Glossary: glossary.md
  - Reference:
      - Overview: reference/index.md
      - Fitting: reference/fitting.md
      - Models: reference/models.md
      - Formulations: reference/formulations.md
      - Penalties, losses and constraints: reference/parts.md
      - cvxpy notation and rules: reference/notation.md
      - Kernels: reference/kernels.md
      - Backends: reference/backends.md
      - Problems: reference/problems.md
      - Comparing and tuning: reference/studies.md
      - Estimators: reference/estimators.md
      - Data: reference/datasets.md
      - Plots: reference/plots.md
      - Errors and warnings: reference/errors.md
      - Model files: model-files.md
  - Project:
      - Contributing: contributing.md
      - Changelog: changelog.md
