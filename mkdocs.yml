# `python run.py docs` builds the manual into site/. The navigation comes from docs/site/hooks.py.
site_name: likeliest
strict: true
hooks: [docs/site/hooks.py]
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: material
  font: false  # the theme's own would come from the network
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: indigo}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: indigo}
  features: [content.code.copy, navigation.footer, navigation.tabs, navigation.prune, search.highlight]
extra:
  generator: false
  polyfills: [site/iframe-worker.js]

validation:
  nav: {omitted_files: warn}  # a page that the README's table lacks
  links: {anchors: warn, unrecognized_links: warn, absolute_links: warn}

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # A family's signature is made when it is imported. The tests compare the two.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            extensions: [griffe_inherited_docstrings]
            filters: ["!^_"]
            heading_level: 1
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
