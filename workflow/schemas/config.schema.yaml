# docs/configuration.md explains every key. The defaults stand here and nowhere else.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
required: [name, methods]
properties:
  name: {$ref: "#/$defs/name"}
  seed: {type: integer, default: 1}
  alpha: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1, default: 0.05}
  threads: {$ref: "#/$defs/count", default: 1}
  time_limit_seconds: {type: number, exclusiveMinimum: 0, default: 900}
  memory_limit_mb: {$ref: "#/$defs/count", default: 16000}
  methods: {type: array, minItems: 1, items: {$ref: "#/$defs/method"}}
  scenarios: {type: array, items: {$ref: "#/$defs/scenario"}, default: []}
  datasets: {type: array, items: {$ref: "#/$defs/dataset"}, default: []}
  metrics: {$ref: "#/$defs/names", default: []}
  controls: {type: boolean, default: false}
  kept: {type: [string, "null"]}
  mirror: {type: string, pattern: "^(https?|file)://"}

$defs:
  # Names become folders and wildcards.
  name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._+-]*$"}
  count: {type: integer, minimum: 1}
  names: {type: array, items: {type: string}}
  by_size:
    type: [integer, object]
    minimum: 1
    additionalProperties: {$ref: "#/$defs/count"}

  method:
    type: object
    additionalProperties: false
    required: [name]
    properties:
      name: {$ref: "#/$defs/name"}
      adapter: {type: string}
      results: {type: string}
      params: {type: object, default: {}}
      tuning:
        type: object
        additionalProperties: false
        required: [params]
        properties:
          params: {type: object, minProperties: 1, additionalProperties: {type: array, minItems: 1}}
          only: {$ref: "#/$defs/names"}
          max_cells: {$ref: "#/$defs/count"}
      only: {$ref: "#/$defs/names"}
      max_cells: {$ref: "#/$defs/count"}
      replicates: {$ref: "#/$defs/by_size"}
      gene_sample: {$ref: "#/$defs/by_size", minimum: 4, additionalProperties: {minimum: 4}}
      shards: {$ref: "#/$defs/by_size"}
      subsamples: {$ref: "#/$defs/count"}
      threads: {$ref: "#/$defs/count"}
      time_limit_seconds: {type: number, exclusiveMinimum: 0}
      memory_limit_mb: {$ref: "#/$defs/count"}
      python: {type: string}
      conda: {type: string}
      env: {type: object, additionalProperties: {type: string}, default: {}}

  scenario:
    type: object
    additionalProperties: false
    required: [name, n_cells]
    properties:
      name: {$ref: "#/$defs/name"}
      n_cells:
        type: array
        minItems: 1
        uniqueItems: true
        items: {type: integer, minimum: 30}
      n_genes: {type: integer, minimum: 10, default: 2000}
      replicates: {$ref: "#/$defs/by_size", default: 1}
      pseudotime: {enum: [given, inferred, principal-curve], default: given}
      smooth: {type: integer, minimum: 2}
      simulator: {type: string, default: fitted}
      reference: {type: string}
      settings: {type: object, default: {}}

  dataset:
    type: object
    additionalProperties: false
    required: [name]
    dependentRequired: {url: [checksum], checksum: [url]}
    properties:
      name: {$ref: "#/$defs/name"}
      path: {type: string}
      url: {type: string, pattern: "^https?://"}
      checksum: {type: string, pattern: "^(sha256:[0-9a-fA-F]{64}|(md5|git-blob):[0-9a-fA-F]{32,40})$"}
      loader: {type: string}
      credit: {type: string}
      layer: {type: string}
      pseudotime: {type: string}
      covariates: {$ref: "#/$defs/names", default: []}
      truth: {type: string}
      cell_type: {type: string}
      embedding: {type: string}
      keep: {type: object, additionalProperties: {type: array, minItems: 1}, default: {}}
      min_cells: {type: integer, minimum: 0, default: 0}
      test: {type: boolean, default: true}
      fidelity: {type: boolean, default: false}
