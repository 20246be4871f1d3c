site_name: hmilkit
site_description: Learn from raw nested documents, and ship one ONNX file.
strict: true
theme:
  name: readthedocs
  highlightjs: false
exclude_docs: "*.py"
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions: [tables, fenced_code, toc]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            heading_level: 3
nav:
  - Start: index.md
  - Guides:
      - Reading documents: reading.md
      - Formats: formats.md
      - Related tables: tables.md
      - Event logs: event-logs.md
      - Folders and archives: folders.md
      - Schemas and leaves: schemas.md
      - Leaves: leaves.md
      - What the labels decide: evidence.md
      - Labels: labels.md
      - Training: training.md
      - Large data and Ray: scale.md
      - Serving: serving.md
      - Reports: reports.md
      - Explanations and embeddings: explaining.md
      - Your own networks: networks.md
      - Writing a plugin: plugin-tutorial.md
  - Reference:
      - Commands: commands.md
      - Python API: api.md
      - Plugin contracts: plugin-reference.md
      - ONNX manifest: manifest.md
      - Inputs of the manifest: manifest-inputs.md
      - Relations in the manifest: manifest-relations.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
      - From Mill.jl: from-mill.md
