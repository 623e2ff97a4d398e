# The manual. Build it with `mkdocs build --strict`, or read it as it changes with `mkdocs serve`.
site_name: sdgemm
site_description: float32 matrix products with float64 sums, and the same bits on every device
use_directory_urls: false  # so that the built pages can be read from a folder, with no server

theme:
  name: material
  font: false  # The pages make no request to another site.
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
extra_css: [site.css]

# --strict turns each of these warnings into a failure.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "^__add__$"]
            line_length: 100
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Guide:
      - guide/install.md
      - guide/first-product.md
      - guide/clblast.md
      - guide/statistics.md
      - guide/search.md
      - guide/gpus.md
      - guide/clusters.md
      - guide/models.md
  - Reference:
      - API:
          - reference/api/products.md
          - reference/api/statistics.md
          - reference/api/search.md
          - reference/api/linalg.md
          - reference/api/blas.md
          - reference/api/buffers.md
          - reference/api/torch.md
          - reference/api/jax.md
          - reference/api/accuracy.md
          - reference/api/reference.md
      - reference/arithmetic.md
      - reference/accuracy.md
      - reference/performance.md
      - reference/running.md
      - reference/inputs.md
      - reference/tables.md
      - reference/device-arrays.md
      - reference/clusters.md
      - reference/command-line.md
      - reference/files.md
      - reference/contractions.md
      - reference/routines.md
      - reference/buffers.md
      - reference/statistics.md
      - reference/sums.md
      - reference/linalg.md
      - reference/lstsq.md
      - reference/eigh.md
      - reference/torch.md
      - reference/reproducible.md
  - Internals:
      - internals/architecture.md
      - internals/error-bounds.md
      - internals/correct-rounding.md
      - internals/int8.md
      - internals/search.md
      - internals/reproducible.md
