site_name: fracjax
site_description: Unbiased statistics of fracture traces and planes
use_directory_urls: false
theme:
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_", "!blocks$", "!^write_"]
            heading_level: 3
            inherited_members: [save]
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start:
      - A first analysis: index.md
      - The report and figures: report.md
      - Conventions: conventions.md
      - From FracAbility or fractopo: moving.md
  - Analyses:
      - Lengths, in Python: guide.md
      - Intervals and tests: uncertainty.md
      - Truncation and tails: truncation.md
      - Networks: networks.md
      - Spacing: spacing.md
      - Planes: planes.md
      - Facets and sets: facets.md
      - DFN models: dfn.md
      - Experiments: experiments.md
  - Reference:
      - File formats: inputs.md
      - Drawings and curves: drawings.md
      - Command line: commands.md
      - Limits: limits.md
      - Methods: methods.md
      - Speed and accuracy: benchmarks.md
      - API: api.md
      - Inside the engine: development.md
