openapi: 3.1.0
info:
  title: Stackwell
  version: "1"
  description: |
    The collector's HTTP interface. The pages under docs/ explain the answers.

    - Durations are integer nanoseconds. Integers are written with every digit, and sums may pass 64 bits.
    - A later release may add members to any object.
    - A parameter that a /v1 route does not take gets a 400. An empty parameter is the same as a missing one.
    - Every GET also answers HEAD.
    - The routes of other programs' protocols are not here. See docs/reference/pyroscope.md,
      docs/reference/formats/otlp.md and docs/reference/crashes.md.
servers:
  - url: http://127.0.0.1:4040
security: [{token: [read]}]

paths:
  /v1/ingest:
    post:
      operationId: ingest
      summary: Store a recording
      security: [{token: [upload]}]
      parameters:
        - name: service
          in: query
          description: Becomes the label service_name. Needed unless the recording names it
          schema: {type: string}
        - name: label
          in: query
          description: "NAME=VALUE. Overrides the recording's own"
          schema: {type: array, items: {type: string}}
        - name: time
          in: query
          description: When the recording began. By default its own time; one that has none ends at its arrival
          schema: {type: string}
        - name: duration
          in: query
          description: "How long it lasted, such as 10s. By default its own duration"
          schema: {type: string}
        - name: format
          in: query
          description: As replies name it. Needed only where the content is ambiguous
          schema: {type: string}
        - name: type
          in: query
          description: What a folded or speedscope file counts
          schema: {type: string, default: samples}
        - name: rate
          in: query
          description: "At how many Hz a folded, speedscope or JFR file was sampled"
          schema: {type: number}
        - name: cumulative
          in: query
          description: Its counters run from the start of the process. Unless it is given, a file is compared with the last
          schema: {type: boolean}
        - name: profile
          in: query
          description: "Tells apart recordings whose types are spelled alike, such as mutex and block"
          schema: {type: string}
        - name: sources
          in: query
          description: Keep embedded source text
          schema: {type: boolean, default: false}
        - name: once
          in: query
          description: The body is a file, which counts once however often it is sent with the same parameters
          schema: {type: boolean, default: false}
        - name: file_name
          in: query
          description: The name of the file, which is shown with the recording and is no part of its identity
          schema: {type: string, maxLength: 1024}
        - name: dry_run
          in: query
          description: Read the profile and describe it, but store nothing
          schema: {type: boolean, default: false}
        - name: stack_after
          in: query
          description: The cursor with which a page of a Field capture was asked for
          schema: {type: integer, minimum: -1}
        - name: Stackwell-File
          in: header
          description: Stands for once and file_name. A file that has no name is "-"
          schema: {type: string, maxLength: 1024}
        - name: Idempotency-Key
          in: header
          description: Makes a retry count once. The same key with other content gets a 409
          schema: {type: string}
        - name: Content-Encoding
          in: header
          description: "Up to two of gzip, zstd, deflate and br. The first two are also recognised by content"
          schema: {type: string}
        - name: Stackwell-Client
          in: header
          description: "A client library describes itself, and asks for orders. See docs/reference/steering.md"
          schema: {type: string, examples: ["library=c/0.1.0; state=recording; rate=100; max_rate=1000"]}
      requestBody:
        description: "Any supported format, plain or compressed with gzip or zstd"
        required: true
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: "It is durable. The next query sees it; in a cluster, a query after --max-delay"
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/top:
    get:
      operationId: getTop
      summary: The functions that cost the most
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/spread"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/cohort"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/spanMin"
        - $ref: "#/components/parameters/spanMax"
        - $ref: "#/components/parameters/outside"
        - $ref: "#/components/parameters/limit"
        - name: sort
          in: query
          description: "Largest first, ties by name"
          schema: {type: string, enum: [self, total, function], default: self}
        - $ref: "#/components/parameters/granularity"
        - $ref: "#/components/parameters/leaf"
        - $ref: "#/components/parameters/functionSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Top"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/flame:
    get:
      operationId: getFlame
      summary: The merged call tree
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/spread"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/cohort"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/spanMin"
        - $ref: "#/components/parameters/spanMax"
        - $ref: "#/components/parameters/outside"
        - $ref: "#/components/parameters/maxNodes"
        - $ref: "#/components/parameters/root"
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/rootFunction"
        - $ref: "#/components/parameters/flameSearch"
        - $ref: "#/components/parameters/granularity"
        - $ref: "#/components/parameters/leaf"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Flame"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/lines:
    get:
      operationId: getLines
      summary: One function by source line
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/spread"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/cohort"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/spanMin"
        - $ref: "#/components/parameters/spanMax"
        - $ref: "#/components/parameters/outside"
        - name: function
          in: query
          required: true
          description: "A name as /v1/top shows it, or name file:line:column"
          schema: {type: string}
        - name: file
          in: query
          description: Only the function in this file
          schema: {type: string}
        - $ref: "#/components/parameters/leaf"
        - name: sort
          in: query
          description: "By file and line, or largest first"
          schema: {type: string, enum: [line, self, total], default: line}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - name: limit
          in: query
          description: 0 lists all
          schema: {type: integer, minimum: 0, default: 0}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Lines"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/series:
    get:
      operationId: getSeries
      summary: A sample type over time
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/cohort"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/spanMin"
        - $ref: "#/components/parameters/spanMax"
        - $ref: "#/components/parameters/outside"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/groupBy"
        - name: function
          in: query
          description: "Only the samples whose stacks pass through this function: a name, or name file:line:column"
          schema: {type: string}
        - name: measure
          in: query
          description: "With self, only those that end in it"
          schema: {type: string, enum: [total, self], default: total}
        - name: limit
          in: query
          description: Only the largest series. 0 lists all
          schema: {type: integer, minimum: 0, default: 0}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Series"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/breakdown:
    get:
      operationId: getBreakdown
      summary: A sample type's total for each group
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/cohort"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/spanMin"
        - $ref: "#/components/parameters/spanMax"
        - $ref: "#/components/parameters/outside"
        - $ref: "#/components/parameters/spread"
        - {name: group_by, in: query, required: true, description: The names that make the groups, schema: {type: array, items: {type: string}}}
        - name: sort
          in: query
          description: "Largest first, or by the value of the label"
          schema: {type: string, enum: [total, name], default: total}
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Breakdown"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/heatmap:
    get:
      operationId: getHeatMap
      summary: Timed samples in fractions of a second
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/cohort"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/spanMin"
        - $ref: "#/components/parameters/spanMax"
        - $ref: "#/components/parameters/outside"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/HeatMap"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/diff:
    get:
      operationId: getDiff
      summary: "What changed between a base and a candidate, and whether it is more than noise"
      parameters:
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/cohort"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/spanMin"
        - $ref: "#/components/parameters/spanMax"
        - $ref: "#/components/parameters/outside"
        - $ref: "#/components/parameters/baseSelector"
        - $ref: "#/components/parameters/baseFrom"
        - $ref: "#/components/parameters/baseUntil"
        - $ref: "#/components/parameters/baseCohort"
        - $ref: "#/components/parameters/baseSpan"
        - $ref: "#/components/parameters/baseSpanMin"
        - $ref: "#/components/parameters/baseSpanMax"
        - $ref: "#/components/parameters/baseOutside"
        - $ref: "#/components/parameters/granularity"
        - $ref: "#/components/parameters/leaf"
        - name: per
          in: query
          description: "The measure. By default counter if that parameter is given, instance_second for a level, or share"
          schema: {type: string, enum: [share, instance_second, counter]}
        - name: counter
          in: query
          description: "The name of a counter of work done, such as requests"
          schema: {type: string}
        - name: confidence
          in: query
          description: That all the intervals hold at once
          schema: {type: number, minimum: 0.5, maximum: 0.999999, default: 0.99}
        - name: min_change
          in: query
          description: Nothing is blamed for less than this part of the base's total
          schema: {type: number, minimum: 0, maximum: 1, default: 0.001}
        - $ref: "#/components/parameters/limit"
        - name: sort
          in: query
          description: "With finding, regressions and spikes, then improvements, then the largest other changes"
          schema: {type: string, enum: [finding, function, base_value, value, change], default: finding}
        - $ref: "#/components/parameters/functionSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/widen"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Diff"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/diff/flame:
    get:
      operationId: getDiffFlame
      summary: "The call trees of a base and a candidate, merged"
      parameters:
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/cohort"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/spanMin"
        - $ref: "#/components/parameters/spanMax"
        - $ref: "#/components/parameters/outside"
        - $ref: "#/components/parameters/baseSelector"
        - $ref: "#/components/parameters/baseFrom"
        - $ref: "#/components/parameters/baseUntil"
        - $ref: "#/components/parameters/baseCohort"
        - $ref: "#/components/parameters/baseSpan"
        - $ref: "#/components/parameters/baseSpanMin"
        - $ref: "#/components/parameters/baseSpanMax"
        - $ref: "#/components/parameters/baseOutside"
        - $ref: "#/components/parameters/granularity"
        - $ref: "#/components/parameters/leaf"
        - $ref: "#/components/parameters/maxNodes"
        - $ref: "#/components/parameters/root"
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/rootFunction"
        - $ref: "#/components/parameters/flameSearch"
        - $ref: "#/components/parameters/widen"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/DiffFlame"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/export:
    get:
      operationId: exportProfile
      summary: "The merged profile, as a file"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/spread"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/cohort"
        - $ref: "#/components/parameters/span"
        - $ref: "#/components/parameters/spanMin"
        - $ref: "#/components/parameters/spanMax"
        - $ref: "#/components/parameters/outside"
        - name: format
          in: query
          description: "The file's format"
          schema: {type: string, enum: [pprof, folded, speedscope], default: pprof}
        - $ref: "#/components/parameters/leaf"
        - $ref: "#/components/parameters/partial"
      responses:
        "200":
          description: The file
          content: {application/octet-stream: {}, application/json: {}, text/plain: {}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/types:
    get:
      operationId: listTypes
      summary: The sample types in a selection
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/spread"
        - $ref: "#/components/parameters/listingLimit"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Types"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/labels:
    get:
      operationId: listLabels
      summary: The names of its labels and attributes
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/spread"
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/listingLimit"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/LabelNames"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/labels/{name}/values:
    get:
      operationId: listLabelValues
      summary: The values of one of them
      parameters:
        - name: name
          in: path
          required: true
          description: A label or attribute
          schema: {type: string}
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/spread"
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/listingLimit"
        - name: sort
          in: query
          description: "With release, the values of version of one service come oldest first"
          schema: {type: string, enum: [bytes, release], default: bytes}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/LabelValues"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/frames:
    get:
      operationId: getFrames
      summary: Render frames
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/groupBy"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - name: list
          in: query
          description: The list that is searched, sorted and paged, by default the first. If it is given, the others are left out
          schema: {type: string, enum: [causes, holders, groups]}
        - name: sort
          in: query
          description: >-
            count, over_budget, over_budget_share, mean_work, name or held. For groups: over_budget, count,
            over_budget_share, labels, p50_work or p99_work
          schema: {type: string}
        - name: uncaused
          in: query
          description: "Lists the render frames without a cause among the causes, with an empty name"
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Frames"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/spans:
    get:
      operationId: getSpans
      summary: Spans
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/groupBy"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/name"
        - name: sort
          in: query
          description: Orders the names and the groups
          schema:
            type: string
            enum: [self_wall, wall, self_cpu, cpu, self_allocated, allocated, count, max_wall, name, p50_wall]
            default: self_wall
        - name: asynchronous
          in: query
          description: Answers for the operations in flight, instead of the other spans
          schema: {type: boolean, default: false}
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Spans"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/spans/flame:
    get:
      operationId: getSpanFlame
      summary: "The wall time of spans in the range, by how they nest"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/maxNodes"
        - $ref: "#/components/parameters/root"
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/rootFunction"
        - $ref: "#/components/parameters/flameSearch"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/TimeFlame"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/pauses:
    get:
      operationId: getPauses
      summary: Pauses
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/groupBy"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - name: sort
          in: query
          description: Orders the names
          schema: {type: string, enum: [total, count, name, max_duration, p50_duration], default: total}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Pauses"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/contention:
    get:
      operationId: getContention
      summary: Waits for locks
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/groupBy"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - name: list
          in: query
          description: The list that is searched, sorted and paged, by default the first. If it is given, the others are left out
          schema:
            type: string
            enum: [holders, waiters, root_holders, locks, chains, holder_states, kernel_functions]
        - name: sort
          in: query
          description: "blocked, count, main_thread or name. For what holders did: duration, count or name"
          schema: {type: string}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Contention"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/contention/flame:
    get:
      operationId: getContentionFlame
      summary: "Time blocked, as a tree from root holders to waiters"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/maxNodes"
        - $ref: "#/components/parameters/root"
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/rootFunction"
        - $ref: "#/components/parameters/flameSearch"
        - name: main_thread
          in: query
          description: Only the waits of main threads
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/TimeFlame"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/records:
    get:
      operationId: listRecords
      summary: "Single spans, marks, pauses, waits and render frames"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/name"
        - name: sort
          in: query
          description: "`start` runs from the earliest"
          schema: {type: string, enum: [duration, start, name, holder, waiter, thread], default: duration}
        - name: kind
          in: query
          description: By default all
          schema: {type: array, items: {type: string, enum: [span, mark, pause, wait, render_frame]}}
        - name: overlapping
          in: query
          description: Also those that began before the range and last into it
          schema: {type: boolean, default: false}
        - name: waiter
          in: query
          description: Only the waits of this waiter
          schema: {type: string}
        - name: holder
          in: query
          description: Only the waits for this holder
          schema: {type: string}
        - name: root_holder
          in: query
          description: Only the waits whose chain ends at this holder
          schema: {type: string}
        - name: chain
          in: query
          description: "Only the waits of this chain: its waiter, and then each holder"
          schema: {type: array, items: {type: string}}
        - name: cause
          in: query
          description: Only the render frames with this cause
          schema: {type: string}
        - name: uncaused
          in: query
          description: Only the render frames without a cause
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Records"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/counters:
    get:
      operationId: getCounters
      summary: Counters
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/groupBy"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Counters"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/gauges:
    get:
      operationId: getGauges
      summary: Gauges
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/groupBy"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Gauges"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/marks:
    get:
      operationId: getMarks
      summary: "Marks, inputs and notes"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/groupBy"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Marks"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings:
    get:
      operationId: listRecordings
      summary: "The recordings that start in a range, latest first"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/openFrom"
        - $ref: "#/components/parameters/openUntil"
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {type: string, enum: [start, length, service, file_name, format, arrival], default: start}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/limit"
        - name: cursor
          in: query
          description: "The next_cursor of the previous page, in the usual order"
          schema: {type: string}
        - {name: hidden, in: query, description: Also look for recordings that arrived in the range but start outside it, schema: {type: boolean}}
        - {name: deletable, in: query, description: Answer 400 if deleting the same selection would, schema: {type: boolean}}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Recordings"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteRecordings
      summary: Delete the recordings that the same parameters list
      security: [{token: [admin]}]
      parameters:
        - name: selector
          in: query
          required: true
          description: "It must require some label, and may not rule out a part of a recording"
          schema: {type: string}
        - $ref: "#/components/parameters/openFrom"
        - $ref: "#/components/parameters/openUntil"
        - $ref: "#/components/parameters/ListSearch"
      responses:
        "200":
          description: The deletion is durable
          content: {application/json: {schema: {$ref: "#/components/schemas/Deletion"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings/stream:
    get:
      operationId: streamRecordings
      summary: "New recordings, as server-sent events"
      description: >-
        The data of a "recording" event is a RecordingEvent. A "dropped" event gives the "count" of those that a slow
        reader missed.
      parameters:
        - $ref: "#/components/parameters/selector"
      responses:
        "200":
          description: A stream that lasts until either side ends it
          content: {text/event-stream: {}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings/{id}:
    get:
      operationId: getRecording
      summary: "One recording, with its timeline"
      parameters:
        - $ref: "#/components/parameters/recording"
        - $ref: "#/components/parameters/recordingService"
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/openFrom"
        - $ref: "#/components/parameters/openUntil"
        - $ref: "#/components/parameters/tables"
        - name: neighbours
          in: query
          description: Also gives `previous` and `next`, and the records that those have in its time
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Recording"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteRecording
      summary: Delete one recording
      security: [{token: [admin]}]
      parameters:
        - $ref: "#/components/parameters/recording"
        - $ref: "#/components/parameters/recordingService"
      responses:
        "200":
          description: The deletion is durable
          content: {application/json: {schema: {$ref: "#/components/schemas/Deletion"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/recordings/{id}/export:
    get:
      operationId: exportRecording
      summary: "One recording, as a file"
      parameters:
        - $ref: "#/components/parameters/recording"
        - $ref: "#/components/parameters/recordingService"
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/openFrom"
        - $ref: "#/components/parameters/openUntil"
        - $ref: "#/components/parameters/tables"
        - name: format
          in: query
          description: "The file's format"
          schema: {type: string, enum: [chrome, speedscope, firefox, pprof, folded], default: chrome}
        - name: type
          in: query
          description: One of its sample types. By default the most usual that it has
          schema: {type: string}
        - $ref: "#/components/parameters/partial"
      responses:
        "200":
          description: The file
          content: {application/octet-stream: {}, application/json: {}, text/plain: {}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/crashes:
    get:
      operationId: listCrashGroups
      summary: "Crashes, by group"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/handled"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - name: series
          in: query
          description: "With step: how many services, those with the most crashes, have a series. The others share one without labels. 0 for all"
          schema: {type: integer, minimum: 0, default: 0}
        - $ref: "#/components/parameters/crashOffset"
        - name: sort
          in: query
          description: "Largest or latest first, and names from A"
          schema: {type: string, enum: [count, last_seen, first_seen, users, instances, title, service], default: count}
        - name: reverse
          in: query
          description: In the opposite order
          schema: {type: boolean, default: false}
        - name: state
          in: query
          description: Only the groups in this state
          schema: {type: string, enum: [open, resolved, ignored]}
        - name: q
          in: query
          description: "Only the groups with this text in their service, or in the title or message of a selected crash, in any case"
          schema: {type: string}
        - name: new
          in: query
          description: Only the groups with new_in_release
          schema: {type: boolean, default: false}
        - name: new_since
          in: query
          description: Only the groups that were first seen at this time or later. The same forms as from
          schema: {type: string}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/CrashGroups"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/crashes/groups/{group}:
    get:
      operationId: getCrashGroup
      summary: "One group, with its crashes"
      parameters:
        - $ref: "#/components/parameters/crashGroup"
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/handled"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/crashOffset"
        - name: sort
          in: query
          description: Which crashes come first
          schema: {type: string, enum: [newest, oldest], default: newest}
        - name: tags
          in: query
          description: "Also count its crashes by label and annotation, and give this many values of each"
          schema: {type: integer, minimum: 0, default: 0}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/CrashGroupDetails"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: setCrashGroupState
      summary: Set a group's state or note
      security: [{token: [triage]}]
      parameters:
        - $ref: "#/components/parameters/crashGroup"
        - $ref: "#/components/parameters/groupNote"
        - name: state
          in: query
          description: Needed unless there is a note
          schema: {type: string, enum: [open, resolved, ignored]}
        - name: release
          in: query
          description: "With state=resolved: only a crash of this release or a later one opens it again"
          schema: {type: string, maxLength: 256}
      responses:
        "200":
          description: The change is durable
          content: {application/json: {schema: {$ref: "#/components/schemas/GroupDecision"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/crashes/groups/{group}/merge:
    post:
      operationId: mergeCrashGroups
      summary: Merge other groups into this one
      security: [{token: [triage]}]
      parameters:
        - $ref: "#/components/parameters/crashGroup"
        - $ref: "#/components/parameters/groupNote"
        - name: group
          in: query
          description: At least one, of the same service
          schema: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Id"}}
      responses:
        "200":
          description: The change is durable
          content: {application/json: {schema: {$ref: "#/components/schemas/GroupDecision"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/crashes/groups/{group}/unmerge:
    post:
      operationId: unmergeCrashGroups
      summary: Take merged groups out again
      security: [{token: [triage]}]
      parameters:
        - $ref: "#/components/parameters/crashGroup"
        - $ref: "#/components/parameters/groupNote"
        - name: group
          in: query
          description: Ids from merged. All if missing
          schema: {type: array, maxItems: 100, items: {$ref: "#/components/schemas/Id"}}
      responses:
        "200":
          description: The change is durable
          content: {application/json: {schema: {$ref: "#/components/schemas/GroupDecision"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/crashes/counts:
    get:
      operationId: getCrashCounts
      summary: "How many crashes, by name, label and time"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/groupBy"
        - $ref: "#/components/parameters/step"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/name"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/CrashCounts"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/services:
    get:
      operationId: listServices
      summary: "The services that have data, each with its CPU, memory, slow render frames and crashes"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {type: string, enum: [cpu, memory, slow, crashes, name], default: cpu}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/limit"
        - {name: points, in: query, description: Adds each figure over time. The limit must be from 1 to 500, schema: {type: boolean, default: false}}
        - {name: highest, in: query, description: "Adds so many of the highest in each figure, whatever the search", schema: {type: integer, minimum: 0, maximum: 20, default: 0}}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Services"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fleet/functions:
    get:
      operationId: listFleetFunctions
      summary: The CPU time of functions across services
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {enum: [self, total, services, name], default: self}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/limit"
        - {name: library, in: query, description: "Only its code, as in native:libc.so", schema: {type: string}}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/FleetFunctions"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fleet/libraries:
    get:
      operationId: listFleetLibraries
      summary: The CPU time of libraries across services
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {enum: [self, total, services, name, kind], default: self}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/FleetLibraries"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/fleet/services:
    get:
      operationId: listFleetServices
      summary: The services that run a function or a library
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {enum: [self, total, share, name], default: self}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/limit"
        - {name: library, in: query, description: "Only its code, as in native:libc.so", schema: {type: string}}
        - {name: function, in: query, description: As any profile names it, schema: {type: string}}
        - {name: file, in: query, description: "The function's, if it is a script's", schema: {type: string}}
        - name: exact
          in: query
          description: The function and the file are those of a row of /v1/fleet/functions
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/FleetServices"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/routes:
    get:
      operationId: listRoutes
      summary: CPU time and requests by route
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {enum: [cpu, requests, cpu_per_request, route], default: cpu}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Routes"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/growth:
    get:
      operationId: listGrowth
      summary: The allocation sites whose memory in use grows
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {enum: [rate, bytes, name], default: rate}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Growth"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/releases:
    get:
      operationId: listReleases
      summary: The releases that ran in the range
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/ListOffset"
        - name: verdicts
          in: query
          description: Compares each with the one before. The limit is then 20 by default, and at most
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Releases"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/releases/health:
    get:
      operationId: getReleaseHealth
      summary: Crash-free sessions and users of each release
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - name: sort
          in: query
          description: "release is by service, and then newest first"
          schema: {type: string, enum: [release, service, version, sessions, crashed, crash_free_sessions, users, crash_free_users], default: release}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/crashes/{crash}:
    get:
      operationId: getCrash
      summary: One crash
      parameters:
        - $ref: "#/components/parameters/crash"
        - $ref: "#/components/parameters/recordingService"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Crash"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/crashes/{crash}/attachment:
    get:
      operationId: getCrashAttachment
      summary: A file of its report
      parameters:
        - $ref: "#/components/parameters/crash"
        - $ref: "#/components/parameters/recordingService"
        - name: number
          in: query
          description: "By default the minidump, or else the first"
          schema: {type: integer, minimum: 1}
      responses:
        "200":
          description: The file
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/crashes/{crash}/flame:
    get:
      operationId: getCrashFlame
      summary: The call tree of the same instance in its last seconds
      parameters:
        - $ref: "#/components/parameters/crash"
        - $ref: "#/components/parameters/recordingService"
        - $ref: "#/components/parameters/last"
        - name: type
          in: query
          description: "By default the first of cpu, wall and samples that has data"
          schema: {type: string}
        - $ref: "#/components/parameters/maxNodes"
        - $ref: "#/components/parameters/root"
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/rootFunction"
        - $ref: "#/components/parameters/flameSearch"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/CrashFlame"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/crashes/{crash}/timeline:
    get:
      operationId: getCrashTimeline
      summary: "What the same instance recorded in its last seconds, as one recording"
      parameters:
        - $ref: "#/components/parameters/crash"
        - $ref: "#/components/parameters/recordingService"
        - $ref: "#/components/parameters/last"
        - $ref: "#/components/parameters/tables"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/CrashTimeline"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/symbols:
    post:
      operationId: uploadSymbols
      summary: Store a build's symbols
      security: [{token: [symbols]}]
      parameters:
        - name: name
          in: query
          description: "A script's address; or the module's name, for a file that states none"
          schema: {type: string}
        - name: release
          in: query
          description: The version label of what a map is for
          schema: {type: string}
        - name: service
          in: query
          description: Whose release that is
          schema: {type: string}
        - name: uuid
          in: query
          description: "A ProGuard map's id, in place of the one that its text gives"
          schema: {type: string}
      requestBody:
        description: "An ELF file, a Breakpad .sym, a map or an index; plain, gzip or zstd. A form has it as symbol_file,
          and may have a source map's script"
        required: true
        content: {application/octet-stream: {}, multipart/form-data: {}}
      responses:
        "200":
          description: They are durable
          content: {application/json: {schema: {$ref: "#/components/schemas/SymbolReceipt"}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listSymbols
      summary: "The builds that have symbols, newest first"
      parameters:
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/SymbolFiles"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/symbols/missing:
    get:
      operationId: listMissingSymbols
      summary: "The modules that lack symbols, most important first"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/ListSearch"
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - name: sort
          in: query
          description: need puts the most important first
          schema: {type: string, enum: [need, name, build_id, crashes, share], default: need}
        - name: type
          in: query
          description: By default the one that most uploads have
          schema: {type: string}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/MissingSymbols"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/symbols/stored:
    get:
      operationId: getStoredSymbols
      summary: "How much is stored of a build's symbols, for a sender that could add to them"
      security: [{token: [symbols]}]
      parameters:
        - name: build_id
          in: query
          required: true
          description: Or a debug id
          schema: {type: string}
      responses:
        "200":
          description: The answer
          content:
            application/json:
              schema:
                type: object
                required: [detail, unwind_rules]
                properties:
                  detail: {type: string, enum: [none, exports, functions, lines, inlined]}
                  unwind_rules: {type: integer}
        default: {$ref: "#/components/responses/Problem"}

  /v1/symbols/source:
    get:
      operationId: getSourceText
      summary: "The text of an original file, from the source map or debuginfod server of the build that was sampled"
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/spread"
        - $ref: "#/components/parameters/type"
        - name: file
          in: query
          required: true
          description: As a function of the profile gives it
          schema: {type: string}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/SourceText"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/symbols/{name}/{build}:
    get:
      operationId: checkSymbolStatus
      summary: "For sym_upload: whether a build has lines and unwind rules already"
      security: [{token: [symbols]}]
      parameters:
        - name: name
          in: path
          required: true
          description: "The debug file"
          schema: {type: string}
        - name: build
          in: path
          required: true
          description: "Its debug id, and then :checkStatus"
          schema: {type: string}
      responses:
        "200":
          description: "status is FOUND or MISSING"
          content: {application/json: {}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/uploads:create:
    post:
      operationId: createSymbolUpload
      summary: "For sym_upload: begin an upload"
      security: [{token: [symbols]}]
      responses:
        "200":
          description: "uploadUrl and uploadKey"
          content: {application/json: {}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/uploads/{id}:
    put:
      operationId: putSymbolUpload
      summary: "For sym_upload: send the file"
      security: [{token: [symbols]}]
      parameters:
        - name: id
          in: path
          required: true
          description: "The uploadKey"
          schema: {type: string}
      requestBody:
        required: true
        content: {application/octet-stream: {}}
      responses:
        "200":
          description: "It waits for an hour"
          content: {application/json: {}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: completeSymbolUpload
      summary: "For sym_upload: store the file"
      security: [{token: [symbols]}]
      parameters:
        - name: id
          in: path
          required: true
          description: "The uploadKey, and then :complete"
          schema: {type: string}
      responses:
        "200":
          description: "result is OK or DUPLICATE_DATA"
          content: {application/json: {}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/symbols/{build}:
    delete:
      operationId: deleteSymbols
      summary: Delete a build's symbols
      security: [{token: [admin]}]
      parameters:
        - name: build
          in: path
          required: true
          description: A build id or a debug id
          schema: {type: string}
      responses:
        "200":
          description: The deletion is durable
          content: {application/json: {schema: {$ref: "#/components/schemas/SymbolDeletion"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/orders:
    post:
      operationId: giveOrder
      summary: Give an order to client libraries
      security: [{token: [admin]}]
      parameters:
        - name: action
          in: query
          description: "A capture records in detail, until its time is up or a stop. A disable ends all recording, until an enable"
          schema: {type: string, enum: [capture, stop, disable, enable], default: capture}
        - name: selector
          in: query
          description: Chooses clients by their labels. All if missing
          schema: {type: string}
        - {name: like, in: query, description: "The id of an order, whose selector and instances this one takes", schema: {type: string}}
        - name: rate
          in: query
          description: "Of a capture, in Hz. By default 1000"
          schema: {type: integer, minimum: 1, maximum: 1000}
        - name: for
          in: query
          description: "How long a capture lasts (by default 30s), or a disable (by default for ever)"
          schema: {type: string}
      requestBody:
        description: 'Narrows the order to up to 10,000 instances, as {"instances": {"SERVICE": ["INSTANCE"]}}'
        content: {application/json: {schema: {type: object}}}
      responses:
        "200":
          description: "It is durable, and in force"
          content: {application/json: {schema: {$ref: "#/components/schemas/OrderReceipt"}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listOrders
      summary: "The orders in force, newest first"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Orders"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/clients:
    get:
      operationId: listClients
      summary: The client libraries that were heard from lately
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {type: string, enum: [service, instance, labels, library, state, rate, max_rate, last_seen], default: service}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - $ref: "#/components/parameters/listingLimit"
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Clients"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/targets:
    get:
      operationId: listTargets
      summary: The programs that the collector scrapes
      parameters:
        - name: health
          in: query
          description: Only those in this state
          schema: {type: string, enum: [up, partial, down, unknown]}
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {type: string, enum: [number, url, service, labels, health, error, last_scrape], default: number}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
        - {name: limit, in: query, description: 0 lists all, schema: {type: integer, minimum: 0, default: 0}}
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Targets"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/session:
    get:
      operationId: getSession
      summary: What the token allows. Any scope may ask
      security: [{token: []}]
      responses:
        "200":
          description: The answer
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Problem"}

  /healthz:
    get:
      operationId: getHealth
      summary: Whether it is alive
      security: []
      responses:
        "200":
          description: It is
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/Problem"}

  /readyz:
    get:
      operationId: getReadiness
      summary: Whether it can take uploads
      security: []
      responses:
        "200":
          description: It can
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/findings:
    get:
      operationId: listFindings
      summary: "What got worse: open findings first, and the costliest first"
      parameters:
        - $ref: "#/components/parameters/selector"
        - {name: from, in: query, description: Only those that were not over before this time, schema: {type: string}}
        - {name: until, in: query, description: Only those that began before this time, schema: {type: string}}
        - {name: limit, in: query, description: 0 for all, schema: {type: integer, minimum: 0, default: 100}}
        - {name: state, in: query, description: All if missing, schema: {enum: [open, over, muted]}}
        - $ref: "#/components/parameters/ListSearch"
        - {name: sort, in: query, schema: {enum: [cost, since, service, kind, title, function], default: cost}}
        - $ref: "#/components/parameters/ListReverse"
        - $ref: "#/components/parameters/ListOffset"
      responses:
        "200":
          description: The findings
          content: {application/json: {schema: {$ref: "#/components/schemas/Findings"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/findings/{finding}/mute:
    post:
      operationId: muteFinding
      summary: Stop notifying a finding
      security: [{token: [triage]}]
      parameters:
        - $ref: "#/components/parameters/finding"
      responses:
        "200":
          description: The change is durable
          content: {application/json: {schema: {$ref: "#/components/schemas/Finding"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/findings/{finding}/unmute:
    post:
      operationId: unmuteFinding
      summary: Undo muting
      security: [{token: [triage]}]
      parameters:
        - $ref: "#/components/parameters/finding"
      responses:
        "200":
          description: The change is durable
          content: {application/json: {schema: {$ref: "#/components/schemas/Finding"}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/metrics:
    get:
      operationId: getServiceMetrics
      summary: "Each service's CPU, memory, slow render frames, crashes and open findings, for Prometheus"
      parameters:
        - name: until
          in: query
          description: The end of the five minutes. If missing, a minute before the last whole minute
          schema: {type: string}
      responses:
        "200":
          description: The text exposition format
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/Problem"}

  /metrics:
    get:
      operationId: getMetrics
      summary: "Its own metrics, for Prometheus"
      responses:
        "200":
          description: The text exposition format
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/Problem"}

  /:
    get:
      operationId: getPage
      summary: The dashboard
      security: []
      parameters:
        - name: recording
          in: query
          description: A recording to open
          schema: {$ref: "#/components/schemas/Id"}
      responses:
        "200":
          description: The page
          content: {text/html: {}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >-
        Needed only by a collector that runs with --tokens. It decides the tenant, and has some of the scopes upload,
        read, symbols, triage and admin, which includes the two before it. It may also be sent as the password of
        Basic authentication.

  parameters:
    finding: {name: finding, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
    selector:
      name: selector
      in: query
      description: "In the style of Prometheus, as in {service_name=\"api\",zone=~\"eu.*\"}. Everything if missing"
      schema: {type: string}
    from:
      name: from
      in: query
      description: "RFC 3339, Unix seconds, or a time such as now-30m. 0 is all time. If missing, an hour before now, or before an earlier until"
      schema: {type: string}
    until:
      name: until
      in: query
      description: The same forms as from. The range does not include it
      schema: {type: string, default: now}
    openFrom:
      name: from
      in: query
      description: "RFC 3339, Unix seconds, or a time such as now-30m. All time if missing"
      schema: {type: string}
    openUntil:
      name: until
      in: query
      description: The same forms as from. All time if missing
      schema: {type: string}
    type:
      name: type
      in: query
      required: true
      description: "A sample type, such as cpu; [profile:]name:unit[:kind] where the name is ambiguous; or a Pyroscope id"
      schema: {type: string}
    cohort:
      name: cohort
      in: query
      description: "Only the samples inside such render frames, on the same thread"
      schema: {type: string, enum: [over_budget, within_budget]}
    span:
      name: span
      in: query
      description: "Only the samples inside spans of this name, on the same thread"
      schema: {type: string}
    spanMin:
      name: span_min
      in: query
      description: "Only the samples inside spans that lasted at least this long, such as 50ms"
      schema: {type: string}
    spanMax:
      name: span_max
      in: query
      description: Only the samples inside spans that lasted at most this long
      schema: {type: string}
    outside:
      name: outside
      in: query
      description: The timed samples that are not in the cohort
      schema: {type: boolean, default: false}
    limit:
      name: limit
      in: query
      description: The length of each list. 0 lists all
      schema: {type: integer, minimum: 0, default: 100}
    listingLimit:
      name: limit
      in: query
      description: The length of each list. 0 lists all
      schema: {type: integer, minimum: 0, default: 1000}
    granularity:
      name: granularity
      in: query
      description: What tells code frames apart
      schema: {type: string, enum: [functions, lines, addresses], default: functions}
    leaf:
      name: leaf
      in: query
      description: "With script, each stack ends at its innermost named script function"
      schema: {type: string, enum: [any, script], default: any}
    maxNodes:
      name: max_nodes
      in: query
      description: The widest nodes are kept. 0 keeps all
      schema: {type: integer, minimum: 0, default: 2048}
    root:
      name: root
      in: query
      description: Zooms in. One for each name on the way down
      schema: {type: array, items: {type: string}}
    step:
      name: step
      in: query
      description: "The length of a series' steps, such as 10s; at least 1ms"
      schema: {type: string}
    groupBy:
      name: group_by
      in: query
      description: "Up to 16 labels, attributes or names such as thread_name. Commas also separate them"
      schema: {type: array, items: {type: string}}
    spread:
      name: spread
      in: query
      description: Amounts without times count by the part of their upload that lies in the range
      schema: {type: boolean, default: false}
    widen:
      name: widen
      in: query
      description: Widens the candidate's range to the uploads without times that it cuts through
      schema: {type: boolean, default: false}
    functionSearch:
      name: q
      in: query
      description: "Only the functions whose names hold this text, or match /a regular expression/, in any case"
      schema: {type: string}
    ListSearch:
      name: q
      in: query
      description: Only the rows that hold this text, in any case
      schema: {type: string}
    ListReverse:
      name: reverse
      in: query
      description: Reverses the order. Rows without a value stay last
      schema: {type: boolean, default: false}
    ListOffset:
      name: offset
      in: query
      description: How many rows to pass over
      schema: {type: integer, minimum: 0, default: 0}
    name:
      name: name
      in: query
      description: Only the records with exactly this name
      schema: {type: string}
    partial:
      name: partial
      in: query
      description: "Export what can be read, instead of failing when a chunk cannot"
      schema: {type: boolean, default: false}
    recording:
      name: id
      in: path
      required: true
      description: From the reply to the upload
      schema: {$ref: "#/components/schemas/Id"}
    recordingService:
      name: service
      in: query
      description: "Search only this service, which is quicker"
      schema: {type: string}
    tables:
      name: tables
      in: query
      description: "Only these tables, separated by commas"
      schema: {type: string}
    direction:
      name: direction
      in: query
      description: "With callers the tree is inverted: the root's children are the innermost functions"
      schema: {type: string, enum: [callees, callers], default: callees}
    flameSearch:
      name: q
      in: query
      description: "Keeps the stacks that pass through a function with this text in its name, or /this expression/"
      schema: {type: string}
    rootFunction:
      name: function
      in: query
      description: "Makes this function the root, merged over all its outermost calls"
      schema: {type: string}
    baseSelector:
      name: base_selector
      in: query
      description: The base's selector. By default the candidate's
      schema: {type: string}
    baseFrom:
      name: base_from
      in: query
      description: "The base's from. By default the candidate's, or an hour before an earlier base_until"
      schema: {type: string}
    baseUntil:
      name: base_until
      in: query
      description: The base's until. By default the candidate's
      schema: {type: string}
    baseCohort:
      name: base_cohort
      in: query
      description: The base's cohort. By default the candidate's; but a cohort with no base_ parameter is compared with the rest
      schema: {type: string, enum: [over_budget, within_budget]}
    baseSpan:
      name: base_span
      in: query
      description: The base's span. By default the candidate's
      schema: {type: string}
    baseSpanMin:
      name: base_span_min
      in: query
      description: The base's span_min. By default the candidate's
      schema: {type: string}
    baseSpanMax:
      name: base_span_max
      in: query
      description: The base's span_max. By default the candidate's
      schema: {type: string}
    baseOutside:
      name: base_outside
      in: query
      description: The base's outside. By default the candidate's
      schema: {type: boolean}
    crash:
      name: crash
      in: path
      required: true
      description: "Its recording's id, followed by -N for the Nth after the first in one batch"
      schema: {type: string}
    crashGroup:
      name: group
      in: path
      required: true
      description: Any id that the group has had
      schema: {$ref: "#/components/schemas/Id"}
    crashOffset:
      name: offset
      in: query
      description: How many of the list to skip
      schema: {type: integer, minimum: 0, default: 0}
    groupNote:
      name: note
      in: query
      description: "Replaces the group's note; an empty one clears it. At most 1,024 bytes"
      schema: {type: string}
    handled:
      name: handled
      in: query
      description: "Only the crashes that the program survived, or only the others"
      schema: {type: boolean}
    last:
      name: last
      in: query
      description: How long before the crash; at most 1h
      schema: {type: string, default: 10s}

  responses:
    Problem:
      description: >-
        400 malformed, 401 a missing or unknown token, 403 a missing scope or a page of another origin, 404 not found,
        405 wrong method, 409 conflict, 413 past a limit, 415 unknown format, 429 and 503 try again, 500 stored data is
        damaged. An upload that gets a 4xx has stored nothing.
      headers:
        WWW-Authenticate: {schema: {type: string}, description: With 401}
        Retry-After: {schema: {type: integer}, description: "In seconds, with 429 and 503"}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Id: {type: string, pattern: "^[0-9a-f]{32}$"}
    Address: {type: string, pattern: "^0x[0-9a-f]+$"}
    Labels: {type: object, additionalProperties: {type: string}}
    Findings:
      type: object
      required: [finding_count, findings, states]
      properties:
        finding_count: {type: integer, description: Of all pages}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        states:
          description: How many are selected in each state, whatever the state, search and page
          type: object
          additionalProperties: {type: integer}
    Finding:
      type: object
      required: [id, kind, state, service_name, title, function, link, labels, cost, since_ns, seen_ns, over_ns, found_ns]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        kind: {enum: [regression, leak, stutter, new_crash, crash_returned, crash_spike]}
        state: {enum: [open, over, muted]}
        service_name: {type: string}
        title: {type: string}
        function: {type: [string, "null"]}
        link: {type: string, description: "The evidence in the dashboard. It starts at / without --public-url"}
        labels: {$ref: "#/components/schemas/Labels"}
        cost:
          description: Across the fleet. What does not apply is 0
          type: object
          properties:
            cores: {type: number}
            bytes: {type: number}
            bytes_per_second: {type: number}
            count: {type: number}
        since_ns: {type: integer}
        seen_ns: {type: integer, description: The end of the newest data that showed it}
        over_ns: {type: [integer, "null"]}
        found_ns: {type: integer, description: By the collector's clock}
    Problem:
      type: object
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string, description: "The cause, and where it is"}
    Receipt:
      type: object
      required: [id, format, duplicate, warnings]
      properties:
        id: {type: [string, "null"], description: "The recording's id; null if the upload held nothing"}
        format: {type: string}
        duplicate:
          type: [boolean, "null"]
          description: "It was stored before, and counts once. Null in a cluster, where a builder finds that out later"
        warnings: {type: array, items: {type: string}, description: What was repaired or assumed}
        about:
          description: Only with file_name or dry_run, and not for a minidump
          type: object
          required: [service_name, start, duration_ns, types]
          properties:
            service_name: {type: string}
            start: {type: string, format: date-time}
            duration_ns: {type: integer}
            types: {type: array, items: {type: string}}
            since_process_start:
              description: "In a dry run, the kind of a profile whose counters run from the start of its process"
              type: string
              enum: [heap, mutex, block]
        steering: {$ref: "#/components/schemas/Steering"}
    Losses:
      description: What recordings lack.
      type: object
      required: [dropped_samples, dropped_spans, dropped_other, paused_ns, overhead_ns, repairs, skipped_records,
                 left_out_uploads, baseline_uploads]
      properties:
        dropped_samples: {type: integer}
        dropped_spans: {type: integer}
        dropped_other: {type: integer}
        paused_ns: {type: integer, description: The recorder was paused}
        overhead_ns: {type: integer, description: What the recorder cost its host}
        repairs: {type: integer}
        skipped_records: {type: integer, description: "They were in an upload, and its reader left them out"}
        left_out_uploads: {type: integer, description: Uploads whose amounts could not be counted}
        baseline_uploads: {type: integer, description: Uploads that only set the baseline of cumulative counters}
    Coverage:
      description: How complete an answer is.
      type: object
      allOf:
        - $ref: "#/components/schemas/Losses"
      required: [complete, uploads, truncated_value, unsymbolized_value, unsampled_value, pending_crashes,
                 failed_crashes, unreadable]
      properties:
        complete:
          type: boolean
          description: >-
            Nothing was dropped, skipped, left out, removed, paused, cut short, unprocessed or unreadable, and at most 5%
            was not sampled
        removed_until_ns:
          type: integer
          description: Only if the range reaches into what retention or the disk cap removed, which ends at this Unix time
        pending_crashes: {type: integer, description: "Acknowledged reports that are not yet processed"}
        failed_crashes: {type: integer, description: "Acknowledged reports that could not be processed"}
        uploads: {type: integer}
        complete_until_ns:
          type: integer
          description: Only in a cluster. The answer has every upload that was acknowledged before this Unix time
        truncated_value:
          type: [integer, "null"]
          description: In stacks that were cut short; null in an answer without stacks
        unsymbolized_value:
          type: [integer, "null"]
          description: In stacks whose innermost code frame has no function name
        unsampled_value:
          type: [integer, "null"]
          description: In stacks whose outermost function is `(not sampled)`
        unreadable:
          type: array
          items: {type: string}
          description: Chunks and journal records that the answer may lack
    Answer:
      description: "What every query's reply has."
      type: object
      required: [from, until, coverage]
      properties:
        from: {type: string, format: date-time}
        until: {type: string, format: date-time}
        coverage: {$ref: "#/components/schemas/Coverage"}

    # Samples
    Cohort:
      type: object
      required: [intervals, render_frames, spans, selected_value, untimed_value]
      properties:
        intervals: {type: integer, description: That matched}
        render_frames: {type: integer}
        spans: {type: integer}
        selected_value: {type: integer, description: The total without the cohort}
        untimed_value: {type: integer, description: "The part of that which has no time, and is never in a cohort"}
    SampleAnswer:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [type, unit, kind]
      properties:
        type: {type: string}
        unit: {type: string}
        kind: {type: string, enum: [amount, level]}
        cohort: {$ref: "#/components/schemas/Cohort"}
        spread_uploads: {type: integer, description: "With spread, in merged stacks: how many uploads count in part"}
    Code:
      description: "A function, with whatever else tells it apart at the granularity asked for."
      type: object
      required: [name]
      properties:
        name: {type: string}
        file: {type: string}
        line: {type: integer}
        column: {type: integer}
        function_line: {type: integer}
        function_column: {type: integer}
        module: {type: string}
        build_id: {type: string}
        offset: {$ref: "#/components/schemas/Address"}
    Function:
      type: object
      allOf:
        - $ref: "#/components/schemas/Code"
      required: [self, total]
      properties:
        self: {type: integer}
        total: {type: integer, description: "A stack counts once, however often it passes through"}
    Top:
      type: object
      allOf:
        - $ref: "#/components/schemas/SampleAnswer"
      required: [total, function_count, functions]
      properties:
        total: {type: integer}
        function_count: {type: integer, description: Before the limit}
        functions: {type: array, items: {$ref: "#/components/schemas/Function"}}
    Node:
      type: object
      allOf:
        - $ref: "#/components/schemas/Code"
      required: [parent, depth, self, total, cut_value, cut_nodes]
      properties:
        parent: {type: [integer, "null"], description: A position in the list of nodes; null for the root}
        depth: {type: integer}
        self: {type: integer}
        total: {type: integer}
        cut_value: {type: integer, description: The total of the children that were left out}
        cut_nodes: {type: integer}
        base_self: {type: integer, description: Only in a diff}
        base_total: {type: integer, description: Only in a diff}
        base_cut_value: {type: integer, description: Only in a diff}
    Cut:
      description: What a drawing left out.
      type: object
      required: [nodes, value]
      properties:
        nodes: {type: integer}
        value: {type: integer}
        base_value: {type: integer, description: Only in a diff}
    Tree:
      type: object
      required: [total, nodes, cut]
      properties:
        total: {type: integer, description: "Of the whole selection, also when zoomed"}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}, description: In preorder}
        cut: {$ref: "#/components/schemas/Cut"}
    Flame:
      type: object
      allOf:
        - $ref: "#/components/schemas/SampleAnswer"
        - $ref: "#/components/schemas/Tree"
    Line:
      type: object
      required: [file, line, self, total]
      properties:
        file: {type: string}
        line: {type: [integer, "null"], description: Null if unknown}
        function_line: {type: integer}
        function_column: {type: integer}
        self: {type: integer}
        total: {type: integer}
    Lines:
      type: object
      allOf:
        - $ref: "#/components/schemas/SampleAnswer"
      required: [function, name, function_count, self, total, line_count, lines]
      properties:
        function: {type: string, description: As it was asked for}
        name: {type: [string, "null"], description: Without a place. Null if it was not found}
        function_count: {type: integer, description: How many functions with that name were added up}
        line_count: {type: integer, description: Before the limit}
        self: {type: integer}
        total: {type: integer}
        lines: {type: array, items: {$ref: "#/components/schemas/Line"}}
    Point:
      type: object
      required: [time, value, rate]
      properties:
        time: {type: number, description: "The step's start in Unix seconds"}
        value: {type: integer, description: "An amount's sum, or a level's average"}
        rate: {type: [number, "null"], description: For each second; null for a level}
    SampleSeries:
      type: object
      required: [labels, total, points]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        total: {type: integer}
        points: {type: array, items: {$ref: "#/components/schemas/Point"}}
    Series:
      type: object
      allOf:
        - $ref: "#/components/schemas/SampleAnswer"
      required: [step_ns, timed, series_count, series]
      properties:
        step_ns: {type: integer}
        timed: {type: boolean, description: Some of the samples have times of their own}
        series_count: {type: integer, description: Before the limit}
        series: {type: array, items: {$ref: "#/components/schemas/SampleSeries"}}
    Breakdown:
      type: object
      allOf:
        - $ref: "#/components/schemas/SampleAnswer"
      required: [group_count, groups]
      properties:
        group_count: {type: integer, description: Before the limit}
        groups:
          type: array
          items:
            type: object
            required: [labels, total]
            properties:
              labels: {$ref: "#/components/schemas/Labels"}
              total: {type: integer}
    HeatMap:
      type: object
      allOf:
        - $ref: "#/components/schemas/SampleAnswer"
      required: [timed, time, column_ns, cell_ns, total, max, columns]
      properties:
        timed: {type: boolean, description: If not then there are no columns}
        time: {type: integer, description: The start of the first column in Unix seconds}
        column_ns: {type: integer}
        cell_ns: {type: integer}
        total: {type: integer}
        max: {type: integer, description: Of the cells}
        columns: {type: array, items: {type: array, items: {type: integer}}}
    TypeChoice:
      type: object
      required: [type, name, unit, kind, profile, uploads]
      properties:
        type: {type: string, description: What to pass as the parameter}
        name: {type: string}
        unit: {type: string}
        kind: {type: string, enum: [amount, level]}
        profile: {type: string}
        uploads: {type: integer}
    Types:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [count, types]
      properties:
        count: {type: integer}
        types: {type: array, items: {$ref: "#/components/schemas/TypeChoice"}}
    LabelNames:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [labels, label_count, attributes, attribute_count]
      properties:
        labels: {type: array, items: {type: string}}
        label_count: {type: integer}
        attributes: {type: array, items: {type: string}, description: The names that records have}
        attribute_count: {type: integer}
    LabelValues:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [values, count]
      properties:
        values: {type: array, items: {type: string}}
        count: {type: integer}

    # Timelines. Each kind has Totals; Details add its lists by name. A measure that no record has is null, and a
    # with_ member counts the records that have it.
    Durations:
      description: "The least and greatest are exact, and the others are within 0.8%."
      type: object
      required: [min_ns, p50_ns, p90_ns, p95_ns, p99_ns, max_ns]
      properties:
        min_ns: {type: [integer, "null"]}
        p50_ns: {type: [integer, "null"]}
        p90_ns: {type: [integer, "null"]}
        p95_ns: {type: [integer, "null"]}
        p99_ns: {type: [integer, "null"]}
        max_ns: {type: [integer, "null"]}
    Sizes:
      description: "The least and greatest are exact, and the others are within 0.8%."
      type: object
      required: [min_bytes, p50_bytes, p90_bytes, p95_bytes, p99_bytes, max_bytes]
      properties:
        min_bytes: {type: [integer, "null"]}
        p50_bytes: {type: [integer, "null"]}
        p90_bytes: {type: [integer, "null"]}
        p95_bytes: {type: [integer, "null"]}
        p99_bytes: {type: [integer, "null"]}
        max_bytes: {type: [integer, "null"]}
    Step:
      type: object
      required: [time]
      properties:
        time: {type: number, description: "The step's start in Unix seconds"}
    FramePercentiles:
      type: object
      required: [work, gap, cpu, allocated]
      properties:
        work: {$ref: "#/components/schemas/Durations"}
        gap: {$ref: "#/components/schemas/Durations"}
        cpu: {$ref: "#/components/schemas/Durations"}
        allocated: {$ref: "#/components/schemas/Sizes"}
    FrameTotals:
      type: object
      required: [count, unfinished, over_budget, with_budget, over_allocation_budget, with_allocation_budget, unchanged,
                 work_ns, duration_ns, gap_ns, cpu_ns, allocated_bytes, render_ns, vsync_wait_ns, with_gap, with_cpu,
                 with_allocated, with_render, with_vsync_wait, percentiles]
      properties:
        over_budget_share: {type: [number, "null"], description: Of those with a budget}
        budget_ns: {type: [integer, "null"], description: Null unless all that have a budget have the same}
        sampled_over_budget: {type: integer, description: Those over budget that have timed samples beside them}
        count: {type: integer, description: Render frames that finished}
        unfinished: {type: integer}
        over_budget: {type: integer, description: Whose work was strictly more than their budget}
        with_budget: {type: integer}
        over_allocation_budget: {type: integer}
        with_allocation_budget: {type: integer}
        unchanged: {type: integer, description: That drew what the previous one drew}
        work_ns: {type: integer}
        duration_ns: {type: integer}
        gap_ns: {type: [integer, "null"]}
        cpu_ns: {type: [integer, "null"]}
        allocated_bytes: {type: [integer, "null"]}
        render_ns: {type: [integer, "null"]}
        vsync_wait_ns: {type: [integer, "null"]}
        with_gap: {type: integer}
        with_cpu: {type: integer}
        with_allocated: {type: integer}
        with_render: {type: integer}
        with_vsync_wait: {type: integer}
        percentiles: {$ref: "#/components/schemas/FramePercentiles"}
    FrameCause:
      type: object
      required: [name, count, over_budget, work_ns]
      properties:
        over_budget_share: {type: number}
        mean_work_ns: {type: integer}
        name: {type: string}
        count: {type: integer}
        over_budget: {type: integer}
        work_ns: {type: integer}
    FrameHolder:
      type: object
      allOf:
        - $ref: "#/components/schemas/FrameCause"
      required: [held]
      properties:
        held: {type: string}
    SlowFrame:
      type: object
      required: [recording, time, id, work_ns, budget_ns]
      properties:
        recording: {$ref: "#/components/schemas/Id"}
        time: {type: string, format: date-time}
        id: {type: [integer, "null"]}
        work_ns: {type: integer}
        budget_ns: {type: [integer, "null"]}
    FrameDetails:
      type: object
      allOf:
        - $ref: "#/components/schemas/FrameTotals"
      description: With `list`, only that one is there.
      properties:
        cause_count: {type: integer}
        holder_count: {type: integer}
        causes: {type: array, items: {$ref: "#/components/schemas/FrameCause"}}
        holders: {type: array, items: {$ref: "#/components/schemas/FrameHolder"}}
        slowest: {type: array, items: {$ref: "#/components/schemas/SlowFrame"}}
    FrameGroup:
      type: object
      allOf:
        - $ref: "#/components/schemas/FrameDetails"
      required: [labels]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
    FramePoint:
      type: object
      allOf:
        - $ref: "#/components/schemas/Step"
        - $ref: "#/components/schemas/FrameTotals"
    FrameSeries:
      type: object
      required: [labels, points]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        points: {type: array, items: {$ref: "#/components/schemas/FramePoint"}}
    Frames:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/FrameDetails"
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/FrameGroup"}, description: With group_by}
        group_count: {type: integer}
        step_ns: {type: integer}
        series: {type: array, items: {$ref: "#/components/schemas/FrameSeries"}, description: With step}
    SpanPercentiles:
      type: object
      required: [wall, self_wall]
      properties:
        wall: {$ref: "#/components/schemas/Durations"}
        self_wall: {$ref: "#/components/schemas/Durations"}
    SpanTotals:
      type: object
      required: [count, cut, self_wall_ns, wall_ns, self_cpu_ns, cpu_ns, self_allocated_bytes, allocated_bytes,
                 with_wall, with_cpu, with_allocated, max_depth, percentiles]
      properties:
        sampled: {type: integer, description: That have timed samples beside them}
        count: {type: integer}
        cut: {type: integer, description: Closed by force}
        self_wall_ns: {type: [integer, "null"]}
        wall_ns: {type: [integer, "null"]}
        self_cpu_ns: {type: [integer, "null"]}
        cpu_ns: {type: [integer, "null"]}
        self_allocated_bytes: {type: [integer, "null"]}
        allocated_bytes: {type: [integer, "null"]}
        with_wall: {type: integer}
        with_cpu: {type: integer}
        with_allocated: {type: integer}
        max_depth: {type: [integer, "null"]}
        percentiles: {$ref: "#/components/schemas/SpanPercentiles"}
    NamedSpans:
      type: object
      allOf:
        - $ref: "#/components/schemas/SpanTotals"
      required: [name]
      properties:
        name: {type: string}
    SpanDetails:
      type: object
      allOf:
        - $ref: "#/components/schemas/SpanTotals"
      required: [name_count, spans]
      properties:
        name_count: {type: integer}
        spans: {type: array, items: {$ref: "#/components/schemas/NamedSpans"}}
    SpanGroup:
      type: object
      allOf:
        - $ref: "#/components/schemas/SpanDetails"
      required: [labels]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
    SpanPoint:
      type: object
      allOf:
        - $ref: "#/components/schemas/Step"
        - $ref: "#/components/schemas/SpanTotals"
    SpanSeries:
      type: object
      required: [labels, points]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        points: {type: array, items: {$ref: "#/components/schemas/SpanPoint"}}
    Spans:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/SpanDetails"
      required: [asynchronous_count]
      properties:
        asynchronous_count: {type: integer, description: "Operations in flight, which are counted apart"}
        groups: {type: array, items: {$ref: "#/components/schemas/SpanGroup"}, description: With group_by}
        group_count: {type: integer}
        step_ns: {type: integer}
        series: {type: array, items: {$ref: "#/components/schemas/SpanSeries"}, description: With step}
    PausePercentiles:
      type: object
      required: [duration]
      properties:
        duration: {$ref: "#/components/schemas/Durations"}
    PauseTotals:
      type: object
      required: [count, total_ns, with_duration, percentiles]
      properties:
        count: {type: integer}
        total_ns: {type: [integer, "null"]}
        with_duration: {type: integer}
        percentiles: {$ref: "#/components/schemas/PausePercentiles"}
    NamedPauses:
      type: object
      allOf:
        - $ref: "#/components/schemas/PauseTotals"
      required: [name]
      properties:
        name: {type: string}
    PauseDetails:
      type: object
      allOf:
        - $ref: "#/components/schemas/PauseTotals"
      required: [name_count, pauses]
      properties:
        name_count: {type: integer}
        pauses: {type: array, items: {$ref: "#/components/schemas/NamedPauses"}}
    PauseGroup:
      type: object
      allOf:
        - $ref: "#/components/schemas/PauseDetails"
      required: [labels]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
    PausePoint:
      type: object
      allOf:
        - $ref: "#/components/schemas/Step"
        - $ref: "#/components/schemas/PauseTotals"
    PauseSeries:
      type: object
      required: [labels, points]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        points: {type: array, items: {$ref: "#/components/schemas/PausePoint"}}
    Pauses:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/PauseDetails"
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/PauseGroup"}, description: With group_by}
        group_count: {type: integer}
        step_ns: {type: integer}
        series: {type: array, items: {$ref: "#/components/schemas/PauseSeries"}, description: With step}
    Waits:
      description: "Thread time: two threads that wait for a second are two seconds."
      type: object
      required: [count, blocked_ns, main_thread_count, main_thread_blocked_ns]
      properties:
        count: {type: integer}
        blocked_ns: {type: [integer, "null"]}
        main_thread_count: {type: integer}
        main_thread_blocked_ns: {type: integer}
    WaitPercentiles:
      type: object
      required: [blocked]
      properties:
        blocked: {$ref: "#/components/schemas/Durations"}
    WaitTotals:
      type: object
      allOf:
        - $ref: "#/components/schemas/Waits"
      required: [with_duration, chained, max_earlier_waiters, percentiles]
      properties:
        other_threads_blocked_ns: {type: integer}
        with_duration: {type: integer}
        chained: {type: integer, description: Whose holder was itself waiting}
        max_earlier_waiters: {type: [integer, "null"]}
        percentiles: {$ref: "#/components/schemas/WaitPercentiles"}
    NamedWaits:
      type: object
      allOf:
        - $ref: "#/components/schemas/Waits"
      required: [name]
      properties:
        name: {type: string}
    Chain:
      type: object
      allOf:
        - $ref: "#/components/schemas/Waits"
      required: [waiter, holders]
      properties:
        waiter: {type: string}
        holders: {type: array, items: {type: string}, description: From the nearest to the root}
    HolderActivity:
      type: object
      required: [name, count, duration_ns]
      properties:
        name: {type: string}
        count: {type: [integer, "null"]}
        duration_ns: {type: [integer, "null"]}
    WaitDetails:
      type: object
      allOf:
        - $ref: "#/components/schemas/WaitTotals"
      description: With `list`, only that one is there.
      properties:
        holder_count: {type: integer}
        waiter_count: {type: integer}
        root_holder_count: {type: integer}
        lock_count: {type: integer}
        chain_count: {type: integer}
        holder_state_count: {type: integer}
        kernel_function_count: {type: integer}
        holders: {type: array, items: {$ref: "#/components/schemas/NamedWaits"}}
        waiters: {type: array, items: {$ref: "#/components/schemas/NamedWaits"}}
        root_holders: {type: array, items: {$ref: "#/components/schemas/NamedWaits"}}
        locks: {type: array, items: {$ref: "#/components/schemas/NamedWaits"}}
        chains: {type: array, items: {$ref: "#/components/schemas/Chain"}}
        holder_states: {type: array, items: {$ref: "#/components/schemas/HolderActivity"}}
        kernel_functions: {type: array, items: {$ref: "#/components/schemas/HolderActivity"}}
    WaitGroup:
      type: object
      allOf:
        - $ref: "#/components/schemas/WaitDetails"
      required: [labels]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
    WaitPoint:
      type: object
      allOf:
        - $ref: "#/components/schemas/Step"
        - $ref: "#/components/schemas/WaitTotals"
    WaitSeries:
      type: object
      required: [labels, points]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        points: {type: array, items: {$ref: "#/components/schemas/WaitPoint"}}
    Contention:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/WaitDetails"
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/WaitGroup"}, description: With group_by}
        group_count: {type: integer}
        step_ns: {type: integer}
        series: {type: array, items: {$ref: "#/components/schemas/WaitSeries"}, description: With step}
    TimeFlame:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/Tree"
      required: [type, unit]
      properties:
        type: {type: string}
        unit: {type: string}
    RecordHolderState:
      type: object
      allOf:
        - $ref: "#/components/schemas/HolderActivity"
      required: [kernel_function]
      properties:
        kernel_function: {type: boolean}
    Record:
      type: object
      required: [kind, name, time, duration_ns, thread, detail, recording, labels]
      properties:
        kind: {type: string, enum: [span, mark, pause, wait, render_frame]}
        name: {type: string, description: A wait's is its lock}
        time: {type: string, format: date-time}
        duration_ns: {type: [integer, "null"], description: A render frame's is its work}
        thread: {type: string}
        detail: {type: string, description: "Its category, causes and last 32 attributes, as one line"}
        recording: {$ref: "#/components/schemas/Id"}
        labels: {$ref: "#/components/schemas/Labels"}
        budget_ns: {type: [integer, "null"], description: Of a render frame}
        waiter: {type: string, description: This and the rest are of a wait}
        holder: {type: string}
        holder_thread: {type: string}
        holder_states: {type: array, items: {$ref: "#/components/schemas/RecordHolderState"}}
    Records:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [record_count, records]
      properties:
        record_count: {type: integer}
        records: {type: array, items: {$ref: "#/components/schemas/Record"}}
    CounterTotals:
      type: object
      required: [count, name_count]
      properties:
        count: {type: integer}
        name_count: {type: integer}
    Counter:
      type: object
      required: [name, count, total]
      properties:
        name: {type: string}
        count: {type: integer}
        total: {type: integer}
    CounterDetails:
      type: object
      allOf:
        - $ref: "#/components/schemas/CounterTotals"
      required: [counters]
      properties:
        counters: {type: array, items: {$ref: "#/components/schemas/Counter"}}
    CounterGroup:
      type: object
      allOf:
        - $ref: "#/components/schemas/CounterDetails"
      required: [labels]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
    CounterPoint:
      type: object
      allOf:
        - $ref: "#/components/schemas/Step"
      required: [value, count]
      properties:
        value: {type: integer, description: The increments added up}
        count: {type: integer}
    CounterSeries:
      type: object
      required: [name, labels, points]
      properties:
        name: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
        points: {type: array, items: {$ref: "#/components/schemas/CounterPoint"}}
    Counters:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/CounterDetails"
      required: [step_ns, series]
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/CounterGroup"}, description: With group_by}
        group_count: {type: integer}
        step_ns: {type: integer}
        series: {type: array, items: {$ref: "#/components/schemas/CounterSeries"}}
    GaugeTotals:
      type: object
      required: [count, name_count]
      properties:
        count: {type: integer}
        name_count: {type: integer}
    Readings:
      type: object
      required: [count, series_count, mean, min, max]
      properties:
        count: {type: integer}
        series_count: {type: integer}
        mean: {type: number}
        min: {type: number}
        max: {type: number}
    Gauge:
      type: object
      allOf:
        - $ref: "#/components/schemas/Readings"
      required: [name]
      properties:
        name: {type: string}
    GaugeDetails:
      type: object
      allOf:
        - $ref: "#/components/schemas/GaugeTotals"
      required: [gauges]
      properties:
        gauges: {type: array, items: {$ref: "#/components/schemas/Gauge"}}
    GaugeGroup:
      type: object
      allOf:
        - $ref: "#/components/schemas/GaugeDetails"
      required: [labels]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
    GaugePoint:
      type: object
      allOf:
        - $ref: "#/components/schemas/Step"
        - $ref: "#/components/schemas/Readings"
      required: [value]
      properties:
        value:
          type: [number, "null"]
          description: "Each series' mean over the step, added up; null past the range of a double"
    GaugeSeries:
      type: object
      required: [name, labels, points]
      properties:
        name: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
        points: {type: array, items: {$ref: "#/components/schemas/GaugePoint"}}
    Gauges:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/GaugeDetails"
      required: [step_ns, series]
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/GaugeGroup"}, description: With group_by}
        group_count: {type: integer}
        step_ns: {type: integer}
        series: {type: array, items: {$ref: "#/components/schemas/GaugeSeries"}}
    MarkTotals:
      type: object
      required: [count]
      properties:
        count: {type: integer}
    Mark:
      type: object
      required: [name, kind, count, amount, duration_ns]
      properties:
        name: {type: string}
        kind: {type: string, enum: [mark, input, note]}
        count: {type: integer}
        amount: {type: integer}
        duration_ns: {type: [integer, "null"]}
    MarkDetails:
      type: object
      allOf:
        - $ref: "#/components/schemas/MarkTotals"
      required: [name_count, marks]
      properties:
        name_count: {type: integer}
        marks: {type: array, items: {$ref: "#/components/schemas/Mark"}}
    MarkGroup:
      type: object
      allOf:
        - $ref: "#/components/schemas/MarkDetails"
      required: [labels]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
    MarkPoint:
      type: object
      allOf:
        - $ref: "#/components/schemas/Step"
        - $ref: "#/components/schemas/MarkTotals"
    MarkSeries:
      type: object
      required: [labels, points]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        points: {type: array, items: {$ref: "#/components/schemas/MarkPoint"}}
    Marks:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/MarkDetails"
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/MarkGroup"}, description: With group_by}
        group_count: {type: integer}
        step_ns: {type: integer}
        series: {type: array, items: {$ref: "#/components/schemas/MarkSeries"}, description: With step}

    # Recordings. What was not measured is left out, and so is a flag that is false. An integer that is named after a
    # track, lane, wait, crash, stack, code frame or module is the `number` of one; numbers count from 1.
    Table:
      type: string
      enum: [tracks, samples, spans, render_frames, pauses, waits, holder_states, wait_edges, points, crashes,
             crash_threads, crash_modules, blind_spots, sources]
    RecordedType:
      type: object
      required: [name, unit, kind]
      properties:
        name: {type: string}
        unit: {type: string}
        kind: {type: string, enum: [amount, level]}
        total: {type: integer, description: Not in lists of recordings}
    Period:
      description: What one sample stands for.
      type: object
      required: [type, unit, value]
      properties:
        type: {type: string}
        unit: {type: string}
        value: {type: integer}
    RecordingEvent:
      type: object
      required: [id, labels, format, start, duration_ns]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        labels: {$ref: "#/components/schemas/Labels"}
        format: {type: string}
        start: {type: string, format: date-time}
        duration_ns: {type: integer}
    Header:
      type: object
      allOf:
        - $ref: "#/components/schemas/RecordingEvent"
      required: [service_name, file_name, arrival, uploads, types, tables, losses]
      properties:
        service_name: {type: string}
        file_name: {type: [string, "null"], description: As its upload gave it}
        profile: {type: string}
        arrival: {type: string, format: date-time, description: Of its last page}
        uploads: {type: integer, description: Its pages}
        types: {type: array, items: {$ref: "#/components/schemas/RecordedType"}}
        period: {$ref: "#/components/schemas/Period"}
        tables: {type: array, items: {$ref: "#/components/schemas/Table"}}
        losses: {$ref: "#/components/schemas/Losses"}
    Recordings:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [recording_count, recordings, next_cursor]
      properties:
        recording_count: {type: integer, description: Of all pages}
        hidden:
          description: "With hidden=true, if some arrived in the range and start over two minutes outside it"
          type: object
          required: [count, first_start_ns, last_start_ns, latest]
          properties:
            count: {type: integer}
            first_start_ns: {type: integer}
            last_start_ns: {type: integer}
            latest: {$ref: "#/components/schemas/Header"}
        recordings: {type: array, items: {$ref: "#/components/schemas/Header"}}
        next_cursor: {type: [string, "null"], description: "Null on the last page, and in any order but the usual one"}
    Deletion:
      type: object
      required: [deleted, uploads, coverage]
      properties:
        from: {type: string, format: date-time, description: Only for a selection}
        until: {type: string, format: date-time}
        deleted: {type: integer, description: Recordings}
        uploads: {type: integer}
        coverage: {$ref: "#/components/schemas/Coverage"}
    Attribute:
      description: Keys may repeat within a list.
      type: object
      required: [key, value]
      properties:
        key: {type: string}
        value: {type: [string, number, boolean, "null"]}
        unit: {type: string}
    Row:
      type: object
      properties:
        time_ns: {type: integer, description: "After the recording's start; may be negative"}
        duration_ns: {type: integer}
        track: {type: integer}
        name: {type: string}
        attributes: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
    Track:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      required: [number, kind]
      properties:
        number: {type: integer}
        kind: {type: string, enum: [thread, process, lane]}
        parent: {type: integer}
        process_id: {type: integer}
        thread_id: {type: integer}
        main: {type: boolean}
    SampleValues: {type: object, additionalProperties: {type: integer}, description: By the name of the type}
    SampleRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      required: [values]
      properties:
        stack: {type: integer}
        span_id: {type: integer}
        values: {$ref: "#/components/schemas/SampleValues"}
    SpanRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      properties:
        lane: {type: integer}
        id: {type: integer}
        parent_id: {type: integer}
        depth: {type: integer}
        cpu_ns: {type: integer}
        allocated_bytes: {type: integer}
        self_wall_ns: {type: integer}
        self_cpu_ns: {type: integer}
        self_allocated_bytes: {type: integer}
        category: {type: string}
        cut: {type: boolean}
    RenderFrameRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      properties:
        lane: {type: integer}
        id: {type: integer}
        work_ns: {type: integer}
        budget_ns: {type: integer}
        gap_ns: {type: integer}
        cpu_ns: {type: integer}
        allocated_bytes: {type: integer}
        allocation_budget_bytes: {type: integer}
        render_ns: {type: integer}
        vsync_wait_ns: {type: integer}
        causes: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
        holders: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
        unchanged: {type: boolean}
    WaitRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      required: [number]
      properties:
        number: {type: integer}
        id: {type: integer}
        waiter_method: {type: string}
        waiter_signature: {type: string}
        waiter_source: {type: string}
        waiter_stack: {type: integer}
        holder_track: {type: integer}
        holder_method: {type: string}
        holder_signature: {type: string}
        holder_source: {type: string}
        holder_stack: {type: integer}
        earlier_waiters: {type: integer}
        awake_ns: {type: integer}
    HolderStateRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      required: [kind]
      properties:
        wait: {type: integer}
        kind: {type: string, enum: [scheduler_state, kernel_function]}
        count: {type: integer}
    WaitEdgeRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      properties:
        wait: {type: integer}
        held_up_by: {type: integer, description: The wait in which its holder was stuck}
    PointRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      required: [kind]
      properties:
        kind: {type: string, enum: [mark, counter, gauge, input, note, session]}
        amount: {type: integer}
        level: {type: [number, "null"]}
        category: {type: string}
        stack: {type: integer}
    CrashRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      required: [number]
      properties:
        number: {type: integer}
        id: {type: integer}
        message: {type: string}
        code: {type: integer}
        address: {$ref: "#/components/schemas/Address"}
        stack: {type: integer}
        handled: {type: boolean}
    CrashThreadRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      properties:
        crash: {type: integer}
        stack: {type: integer}
    CrashModuleRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      properties:
        crash: {type: integer}
        module: {type: integer}
        load_address: {$ref: "#/components/schemas/Address"}
        size: {$ref: "#/components/schemas/Address"}
    SourceRow:
      type: object
      allOf:
        - $ref: "#/components/schemas/Row"
      properties:
        text: {type: string}
    Stack:
      type: object
      required: [number, code_frame]
      properties:
        number: {type: integer}
        parent: {type: integer, description: "The caller's stack"}
        code_frame: {type: integer, description: The innermost}
    CodeFrame:
      type: object
      required: [number, name]
      properties:
        number: {type: integer}
        name: {type: string, description: As queries show it}
        function: {type: string}
        system_name: {type: string}
        file: {type: string}
        start_line: {type: integer}
        start_column: {type: integer}
        line: {type: integer}
        column: {type: integer}
        module: {type: integer}
        offset: {$ref: "#/components/schemas/Address"}
        category: {type: string}
        local_name: {type: boolean}
        script: {type: boolean}
        inlined: {type: boolean}
        cut: {type: boolean}
        trust: {type: string, enum: [context, unwind_table, frame_pointer, scan]}
    Module:
      type: object
      required: [number]
      properties:
        number: {type: integer}
        name: {type: string}
        build_id: {type: string}
    Timeline:
      description: "The tables that were asked for, and what they refer to."
      type: object
      required: [stacks, code_frames, modules]
      properties:
        samples: {type: array, items: {$ref: "#/components/schemas/SampleRow"}}
        spans: {type: array, items: {$ref: "#/components/schemas/SpanRow"}}
        render_frames: {type: array, items: {$ref: "#/components/schemas/RenderFrameRow"}}
        pauses: {type: array, items: {$ref: "#/components/schemas/Row"}}
        waits: {type: array, items: {$ref: "#/components/schemas/WaitRow"}}
        holder_states: {type: array, items: {$ref: "#/components/schemas/HolderStateRow"}}
        wait_edges: {type: array, items: {$ref: "#/components/schemas/WaitEdgeRow"}}
        points: {type: array, items: {$ref: "#/components/schemas/PointRow"}}
        crashes: {type: array, items: {$ref: "#/components/schemas/CrashRow"}}
        crash_threads: {type: array, items: {$ref: "#/components/schemas/CrashThreadRow"}}
        crash_modules: {type: array, items: {$ref: "#/components/schemas/CrashModuleRow"}}
        blind_spots: {type: array, items: {$ref: "#/components/schemas/Row"}}
        sources: {type: array, items: {$ref: "#/components/schemas/SourceRow"}}
        stacks: {type: array, items: {$ref: "#/components/schemas/Stack"}}
        code_frames: {type: array, items: {$ref: "#/components/schemas/CodeFrame"}}
        modules: {type: array, items: {$ref: "#/components/schemas/Module"}}
    RowCounts:
      type: object
      propertyNames: {$ref: "#/components/schemas/Table"}
      additionalProperties: {type: integer}
    Recording:
      type: object
      allOf:
        - $ref: "#/components/schemas/Header"
      required: [attributes, counts, tracks, timeline, coverage]
      properties:
        sources: {type: array, items: {$ref: "#/components/schemas/Id"}, description: Whose records it holds}
        previous: {$ref: "#/components/schemas/Id"}
        next: {$ref: "#/components/schemas/Id"}
        attributes: {type: array, items: {$ref: "#/components/schemas/Attribute"}}
        counts: {$ref: "#/components/schemas/RowCounts"}
        tracks: {type: array, items: {$ref: "#/components/schemas/Track"}}
        timeline: {$ref: "#/components/schemas/Timeline"}
        coverage: {$ref: "#/components/schemas/Coverage"}

    # Comparing
    Change:
      description: In the measure that `per` names.
      type: object
      required: [base_value, value, change, low, high, significant, finding]
      properties:
        base_value: {type: [number, "null"]}
        value: {type: [number, "null"]}
        change: {type: [number, "null"]}
        low: {type: [number, "null"]}
        high: {type: [number, "null"]}
        significant: {type: boolean, description: It regressed or improved}
        finding:
          type: string
          enum: [regressed, improved, displaced, moved, none]
          description: "Displaced: its share moved only because others' did.
            Moved: its cost only went to or came from another function"
    FunctionChange:
      type: object
      allOf:
        - $ref: "#/components/schemas/Function"
        - $ref: "#/components/schemas/Change"
      required: [spike, scope, moved_from, base_self, base_total]
      properties:
        spike: {type: boolean, description: "It doubled and grew by a tenth of the total, yet within its margin"}
        scope: {type: string, enum: [self, total], description: Which value the change is of}
        moved_from: {type: [string, "null"], description: The function whose cost in the base it has taken over}
        base_self: {type: integer}
        base_total: {type: integer}
    Side:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [total, uploads]
      properties:
        total: {type: integer}
        uploads: {type: integer}
        cohort: {$ref: "#/components/schemas/Cohort"}
        instances: {type: integer, description: Not in a flame graph}
        seconds: {type: number, description: That its uploads cover}
        counted: {type: [number, "null"], description: The counter's total}
    Comparison:
      description: "The range is the candidate's, and the coverage that of both sides."
      type: object
      allOf:
        - $ref: "#/components/schemas/SampleAnswer"
      required: [base, candidate]
      properties:
        base: {$ref: "#/components/schemas/Side"}
        candidate: {$ref: "#/components/schemas/Side"}
    Diff:
      type: object
      allOf:
        - $ref: "#/components/schemas/Comparison"
      required: [verdict, reason, notes, per, counter, confidence, regression, resolution, overall, function_count,
                 functions]
      properties:
        verdict: {type: string, enum: [regressed, improved, unchanged, too_little_data]}
        reason: {type: string}
        notes: {type: array, items: {type: string}, description: Caveats}
        per: {type: string, enum: [share, instance_second, counter]}
        counter: {type: [string, "null"]}
        confidence: {type: number}
        regression: {type: [number, "null"], description: "The blamed growth, as a part of the base's total"}
        resolution:
          type: [number, "null"]
          description: "The widest margin of anything not blamed, the total included, likewise"
        overall: {$ref: "#/components/schemas/Change"}
        function_count: {type: integer, description: Before the limit}
        functions: {type: array, items: {$ref: "#/components/schemas/FunctionChange"}, description: Regressions first}
    DiffFlame:
      type: object
      allOf:
        - $ref: "#/components/schemas/Comparison"
        - $ref: "#/components/schemas/Tree"
      required: [base_total]
      properties:
        base_total: {type: integer}

    # Crashes. A value that is not known is null. A time named *_ns is in Unix nanoseconds.
    Release:
      type: object
      required: [version, count]
      properties:
        version: {type: string}
        count: {type: integer}
    CountPoint:
      type: object
      allOf:
        - $ref: "#/components/schemas/Step"
      required: [count]
      properties:
        count: {type: integer}
    GroupDecision:
      type: object
      required: [id, state, resolved_in, note, decided_ns, returned_ns]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        state: {type: string, enum: [open, resolved, ignored]}
        resolved_in: {type: [string, "null"], description: The release that was named when it was resolved}
        note: {type: [string, "null"]}
        decided_ns: {type: [integer, "null"], description: When someone last set the state}
        returned_ns: {type: [integer, "null"], description: "If it is open because it returned, the time of a crash that opened it"}
    CrashGroup:
      description: The crashes of one service that are taken for one bug.
      type: object
      allOf:
        - $ref: "#/components/schemas/GroupDecision"
      required: [title, service_name, name, signature, count, unhandled, instances, first_seen_ns, last_seen_ns,
                 releases, first_release, new_in_release, latest_crash, message, function, file, line, module,
                 needs_symbols, unreadable, users, merged]
      properties:
        title: {type: string}
        service_name: {type: string}
        name: {type: [string, "null"], description: "The signal, or the exception's type"}
        signature: {type: array, items: {type: string}, description: Innermost first}
        count: {type: integer}
        unhandled: {type: integer}
        instances: {type: [integer, "null"], description: Null if no selected crash names one}
        users: {type: integer, description: Distinct values of user_id}
        first_seen_ns: {type: integer, description: "Of all its crashes, also those that have expired"}
        last_seen_ns: {type: [integer, "null"], description: Null if none of its crashes is selected}
        merged: {type: array, items: {$ref: "#/components/schemas/GroupName"}, description: What can be unmerged}
        releases: {type: array, items: {$ref: "#/components/schemas/Release"}, description: Newest first}
        first_release: {type: [string, "null"]}
        new_in_release: {type: boolean, description: Its first release is the service's newest}
        latest_crash: {type: [string, "null"], description: The id of the crash that the next five members describe}
        message: {type: [string, "null"]}
        function: {type: [string, "null"]}
        file: {type: [string, "null"]}
        line: {type: [integer, "null"]}
        module: {type: [string, "null"]}
        needs_symbols: {type: boolean}
        unreadable: {type: boolean, description: Its minidumps cannot be read}
        points: {type: array, items: {$ref: "#/components/schemas/CountPoint"}, description: With step}
    CrashGroups:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [count, unhandled, group_count, states, groups]
      properties:
        count: {type: integer}
        unhandled: {type: integer}
        group_count: {type: integer, description: "Like the two before it: after the filters, and before offset and limit"}
        states:
          type: object
          description: "How many groups are in each state, whatever the parameter state"
          required: [open, resolved, ignored]
          properties: {open: {type: integer}, resolved: {type: integer}, ignored: {type: integer}}
        groups: {type: array, items: {$ref: "#/components/schemas/CrashGroup"}}
        step_ns: {type: integer}
        series: {type: array, items: {$ref: "#/components/schemas/CrashGroupSeries"}, description: With step}
    CrashGroupSeries:
      description: The crashes of all of one service's groups that pass the filters; without labels, of the services past the parameter series.
      type: object
      required: [labels, points]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        points: {type: array, items: {$ref: "#/components/schemas/CountPoint"}}
    ListedCrash:
      type: object
      required: [id, time_ns, labels, message, handled]
      properties:
        id: {type: string}
        time_ns: {type: integer}
        labels: {$ref: "#/components/schemas/Labels"}
        message: {type: [string, "null"]}
        handled: {type: boolean}
    CrashGroupDetails:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/CrashGroup"
      required: [crashes]
      properties:
        crashes: {type: array, items: {$ref: "#/components/schemas/ListedCrash"}, description: A page of all count}
        grouping: {$ref: "#/components/schemas/Grouping"}
        tags: {type: array, items: {$ref: "#/components/schemas/TagCounts"}, description: With tags; by name}
    TagCounts:
      type: object
      required: [name, count, value_count, values]
      properties:
        name: {type: string}
        count: {type: integer, description: The crashes that have it}
        value_count: {type: integer}
        values:
          type: array
          description: The most common first
          items:
            type: object
            required: [value, count]
            properties:
              value: {type: string}
              count: {type: integer}
    Grouping:
      description: What gave the group's latest crash its signature.
      type: object
      required: [rule, fingerprint, exception_count, exceptions]
      properties:
        rule: {type: string, enum: [stack, recursion, message, name, causes, fingerprint]}
        fingerprint: {type: [string, "null"], description: With its variables filled in}
        exception_count: {type: integer}
        exceptions:
          type: array
          description: The thrown one first, and at most 16
          items: {$ref: "#/components/schemas/GroupingException"}
    GroupingException:
      type: object
      required: [name, role, counts, rule, message, code_frames]
      properties:
        name: {type: [string, "null"]}
        role: {type: string, enum: [thrown, cause, member, suppressed]}
        counts: {type: boolean}
        rule: {type: string, enum: [stack, recursion, message, name, wrapper, repeat, suppressed, fingerprint]}
        message: {type: [string, "null"], description: "The message or its template, if it counts"}
        code_frames:
          type: array
          description: Those that count, innermost first
          items:
            type: object
            required: [function, scope, file, line, module, counts_as]
            properties:
              function: {type: [string, "null"]}
              scope: {type: [string, "null"], description: Its class or package}
              file: {type: [string, "null"]}
              line: {type: [integer, "null"]}
              module: {type: [string, "null"]}
              counts_as: {type: string, description: What of it is in the signature}
    CrashTotals:
      type: object
      required: [count, unhandled]
      properties:
        count: {type: integer}
        unhandled: {type: integer}
    NamedCrashes:
      type: object
      allOf:
        - $ref: "#/components/schemas/CrashTotals"
      required: [name]
      properties:
        name: {type: string}
    CrashCountDetails:
      type: object
      allOf:
        - $ref: "#/components/schemas/CrashTotals"
      required: [name_count, crashes]
      properties:
        name_count: {type: integer}
        crashes: {type: array, items: {$ref: "#/components/schemas/NamedCrashes"}}
    CrashCountGroup:
      type: object
      allOf:
        - $ref: "#/components/schemas/CrashCountDetails"
      required: [labels]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
    CrashCountPoint:
      type: object
      allOf:
        - $ref: "#/components/schemas/Step"
        - $ref: "#/components/schemas/CrashTotals"
    CrashCountSeries:
      type: object
      required: [labels, points]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        points: {type: array, items: {$ref: "#/components/schemas/CrashCountPoint"}}
    CrashCounts:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/CrashCountDetails"
      properties:
        groups: {type: array, items: {$ref: "#/components/schemas/CrashCountGroup"}, description: With group_by}
        group_count: {type: integer}
        step_ns: {type: integer}
        series: {type: array, items: {$ref: "#/components/schemas/CrashCountSeries"}, description: With step}
    GroupName:
      type: object
      required: [id, title]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        title: {type: string}
    CrashCodeFrame:
      type: object
      required: [function, file, line, column, module, offset, inlined, trust]
      properties:
        function: {type: [string, "null"]}
        file: {type: [string, "null"]}
        line: {type: [integer, "null"]}
        column: {type: [integer, "null"]}
        scope: {type: [string, "null"], description: "The function's class or module, where its sender states that apart"}
        module: {type: [string, "null"]}
        offset: {type: [string, "null"], description: In hexadecimal}
        inlined: {type: boolean}
        trust: {type: [string, "null"], enum: [context, cfi, frame_pointer, scan, null], description: How it was found}
        variables: {$ref: "#/components/schemas/SentValues"}
        source:
          type: [object, "null"]
          required: [first_line, lines]
          properties:
            first_line: {type: integer}
            lines: {type: array, items: {type: string}}
    SentValues:
      description: "As the event has them, less their secrets."
      type: [object, "null"]
      additionalProperties: true
    SentValue:
      description: "Text, or any other JSON."
      additionalProperties: true
      items: {$ref: "#/components/schemas/SentValue"}
    Breadcrumb:
      type: object
      required: [time_ns, type, category, level, message, data]
      properties:
        time_ns: {type: [integer, "null"]}
        type: {type: [string, "null"]}
        category: {type: [string, "null"]}
        level: {type: [string, "null"]}
        message: {type: [string, "null"]}
        data: {$ref: "#/components/schemas/SentValues"}
    CrashRequest:
      type: [object, "null"]
      required: [method, url, headers, env, query_string, cookies, data]
      properties:
        method: {type: [string, "null"]}
        url: {type: [string, "null"]}
        headers: {$ref: "#/components/schemas/SentValues"}
        env: {$ref: "#/components/schemas/SentValues"}
        query_string: {$ref: "#/components/schemas/SentValue"}
        cookies: {$ref: "#/components/schemas/SentValue"}
        data: {$ref: "#/components/schemas/SentValue"}
    ReleaseHealth:
      type: object
      required: [service_name, version, source, sessions, healthy, errored, abnormal, crashed, crash_free_sessions,
                 users, crashed_users, crash_free_users]
      properties:
        service_name: {type: string}
        version: {type: [string, "null"]}
        source: {type: string, enum: [sessions, instances]}
        sessions: {type: integer, description: The sum of the next four}
        healthy: {type: integer}
        errored: {type: integer}
        abnormal: {type: integer}
        crashed: {type: integer}
        crash_free_sessions: {type: [number, "null"], description: From 0 to 1}
        users: {type: integer}
        crashed_users: {type: integer}
        crash_free_users: {type: [number, "null"], description: From 0 to 1}
    FleetCost:
      type: object
      required: [self, total, self_cores, total_cores]
      properties:
        self: {type: integer, description: CPU time in nanoseconds}
        total: {type: integer, description: With what it calls. A stack counts once}
        self_cores: {type: [number, "null"], description: Null if no upload states a duration}
        total_cores: {type: [number, "null"]}
    FleetCode:
      type: object
      required: [name]
      properties:
        name: {type: string}
        file: {type: string}
        line: {type: integer}
        column: {type: integer}
    FleetLibrary:
      type: object
      allOf:
        - $ref: "#/components/schemas/FleetCost"
      required: [library, services]
      properties:
        library: {type: [string, "null"], description: "KIND or KIND:NAME. Null for a function that is in several"}
        services: {type: integer}
    FleetFunction:
      type: object
      allOf:
        - $ref: "#/components/schemas/FleetCode"
        - $ref: "#/components/schemas/FleetLibrary"
    FleetService:
      type: object
      allOf:
        - $ref: "#/components/schemas/FleetCost"
      required: [service_name, share]
      properties:
        service_name: {type: string}
        share: {type: number, description: "The total, as a part of the service's CPU time"}
        function: {$ref: "#/components/schemas/FleetCode", description: The costliest form in which the service has it}
    FleetTotals:
      type: object
      required: [total, cores, duration_ns, services, left_out_count, left_out]
      properties:
        total: {type: integer, description: All the CPU time that is selected}
        cores: {type: [number, "null"]}
        duration_ns: {type: integer, description: Cores are CPU time over this}
        services: {type: integer, description: That have CPU time}
        left_out_count: {type: integer, description: Services that have profiles of time which do not tell CPU time}
        left_out:
          description: The first 20 of them
          type: array
          items:
            type: object
            required: [service_name, type]
            properties:
              service_name: {type: string}
              type: {enum: [cpu, wall, samples]}
    FleetAnswer:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [fleet]
      properties:
        fleet: {$ref: "#/components/schemas/FleetTotals"}
    FleetFunctions:
      type: object
      allOf:
        - $ref: "#/components/schemas/FleetAnswer"
      required: [function_count, functions]
      properties:
        function_count: {type: integer, description: Of all pages}
        functions: {type: array, items: {$ref: "#/components/schemas/FleetFunction"}}
    FleetLibraries:
      type: object
      allOf:
        - $ref: "#/components/schemas/FleetAnswer"
      required: [library_count, libraries]
      properties:
        library_count: {type: integer, description: Of all pages}
        libraries: {type: array, items: {$ref: "#/components/schemas/FleetLibrary"}}
    FleetServices:
      type: object
      allOf:
        - $ref: "#/components/schemas/FleetAnswer"
        - $ref: "#/components/schemas/FleetCost"
      required: [service_count, services]
      properties:
        service_count: {type: integer, description: Of all pages}
        services: {type: array, items: {$ref: "#/components/schemas/FleetService"}}
    TimeStretch:
      type: object
      required: [from_ns, until_ns]
      properties:
        from_ns: {type: integer}
        until_ns: {type: integer}
    MeasuredStretch:
      type: object
      allOf:
        - $ref: "#/components/schemas/TimeStretch"
      required: [cut]
      properties:
        cut: {type: boolean, description: Older uploads of the selection were left out}
    RequestCost:
      type: object
      required: [cpu, requests, cpu_per_request]
      properties:
        cpu: {type: integer, description: In nanoseconds}
        requests: {type: integer}
        cpu_per_request: {type: [number, "null"]}
    RouteCost:
      type: object
      allOf:
        - $ref: "#/components/schemas/RequestCost"
      required: [route]
      properties:
        route: {type: [string, "null"], description: Null for all that has none}
    Routes:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/RequestCost"
      required: [route_count, routes, measured, counter]
      properties:
        route_count: {type: integer, description: Of all pages}
        routes: {type: array, items: {$ref: "#/components/schemas/RouteCost"}}
        measured: {$ref: "#/components/schemas/MeasuredStretch"}
        counter: {type: [string, "null"], description: The one that is taken to count requests}
    GrowingSite:
      type: object
      required: [name, bytes_per_hour, bytes, steady]
      properties:
        name: {type: string}
        bytes_per_hour: {type: number, description: The mean of the instances that were examined}
        bytes: {type: number, description: "What it held at the end, likewise"}
        steady: {type: boolean, description: In one of them it rose as a leak does}
    Growth:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [site_count, sites, measured, snapshots, instances, examined]
      properties:
        site_count: {type: integer, description: Of all pages}
        sites: {type: array, items: {$ref: "#/components/schemas/GrowingSite"}}
        measured: {$ref: "#/components/schemas/MeasuredStretch"}
        snapshots: {type: integer}
        instances: {type: integer, description: That have enough snapshots and lived to the end}
        examined: {type: integer, description: "Of those, the ones that grew most"}
    ReleaseVerdict:
      type: object
      required: [verdict, reason, regression, type, complete, base, candidate]
      properties:
        verdict: {enum: [too_little_data, unchanged, regressed, improved]}
        reason: {type: string}
        regression: {type: number, description: As in /v1/diff}
        type: {type: string}
        counter: {type: string, description: "Where costs were compared per request, and not as shares"}
        complete: {type: boolean, description: As in the coverage of /v1/diff}
        base: {$ref: "#/components/schemas/TimeStretch"}
        candidate: {$ref: "#/components/schemas/TimeStretch"}
    ListedRelease:
      type: object
      required: [service_name, version, first_ns, last_ns, instances, previous]
      properties:
        service_name: {type: string}
        version: {type: string}
        first_ns: {type: integer, description: "When its first recording starts, whatever the range"}
        last_ns: {type: integer, description: "When its last recording ends, whatever the range"}
        instances: {type: integer, description: In the range}
        previous: {type: [string, "null"], description: The selected release before it}
        comparison: {$ref: "#/components/schemas/ReleaseVerdict", description: "With verdicts, where there is something to compare"}
    ServicePoints:
      description: "Pairs of a step's start, in Unix seconds, and its value"
      type: array
      items: {type: array, items: {type: number}, minItems: 2, maxItems: 2}
    Service:
      type: object
      required: [name, cpu, memory, slow, crashes, memory_source]
      properties:
        name: {type: string}
        cpu: {type: [number, "null"], description: "Cores of all instances together, as a mean while it reported"}
        memory: {type: [number, "null"], description: The same for bytes in use}
        slow: {type: [number, "null"], description: The share of render frames that were over their budget}
        crashes: {type: integer}
        memory_source: {type: [string, "null"], description: "inuse_space, or the name of a gauge"}
        points:
          type: object
          properties:
            cpu: {$ref: "#/components/schemas/ServicePoints"}
            memory: {$ref: "#/components/schemas/ServicePoints"}
            slow: {$ref: "#/components/schemas/ServicePoints"}
            crashes: {$ref: "#/components/schemas/ServicePoints"}
    ServicePage:
      type: object
      required: [service_count, services]
      properties:
        service_count: {type: integer, description: Of all pages}
        services: {type: array, items: {$ref: "#/components/schemas/Service"}}
    Services:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
        - $ref: "#/components/schemas/ServicePage"
      required: [selected_count]
      properties:
        selected_count: {type: integer, description: Whatever the search}
        step_ns: {type: integer, description: Of the points}
        highest:
          type: object
          properties:
            cpu: {$ref: "#/components/schemas/ServicePage"}
            memory: {$ref: "#/components/schemas/ServicePage"}
            slow: {$ref: "#/components/schemas/ServicePage"}
            crashes: {$ref: "#/components/schemas/ServicePage"}
    Releases:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [release_count, releases]
      properties:
        release_count: {type: integer, description: Of all pages}
        releases:
          type: array
          items: {$ref: "#/components/schemas/ListedRelease"}
          description: "By service, and then newest first"
    Health:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [release_count, releases]
      properties:
        release_count: {type: integer, description: Before the limit}
        releases:
          type: array
          items: {$ref: "#/components/schemas/ReleaseHealth"}
          description: "By service, and then newest first"
    CrashThread:
      type: object
      required: [name, thread_id, crashed, cause, truncated, code_frames]
      properties:
        name: {type: [string, "null"]}
        thread_id: {type: [integer, "null"]}
        crashed: {type: boolean}
        cause: {type: boolean, description: It is a chained exception}
        truncated: {type: boolean}
        code_frames: {type: array, items: {$ref: "#/components/schemas/CrashCodeFrame"}, description: Innermost first}
    CrashModule:
      type: object
      required: [name, build_id, load_address, size, has_symbols, on_stack]
      properties:
        name: {type: [string, "null"]}
        build_id: {type: [string, "null"]}
        load_address: {type: [string, "null"], description: In hexadecimal}
        size: {type: [integer, "null"]}
        has_symbols: {type: boolean}
        on_stack: {type: boolean}
    Attachment:
      type: object
      required: [number, name, kind, size]
      properties:
        number: {type: integer}
        name: {type: string}
        kind: {type: string, enum: [minidump, event, attachment]}
        size: {type: integer}
    LastSeconds:
      description: "Selects what the same instance recorded just before, on any query route."
      type: object
      required: [selector, from_ns, until_ns]
      properties:
        selector: {type: string}
        from_ns: {type: integer}
        until_ns: {type: integer}
    CrashAnswer:
      type: object
      required: [last_seconds, coverage]
      properties:
        last_seconds: {$ref: "#/components/schemas/LastSeconds"}
        coverage: {$ref: "#/components/schemas/Coverage"}
    Crash:
      type: object
      allOf:
        - $ref: "#/components/schemas/CrashAnswer"
        - $ref: "#/components/schemas/ListedCrash"
      required: [recording, group, format, name, code, address, unreadable, threads, modules, annotations, attachments]
      properties:
        recording: {$ref: "#/components/schemas/Id"}
        group: {$ref: "#/components/schemas/GroupName"}
        format: {type: string}
        name: {type: [string, "null"]}
        code: {type: [integer, "null"]}
        address: {type: [string, "null"], description: In hexadecimal}
        unreadable: {type: [string, "null"], description: Why its minidump cannot be read}
        threads: {type: array, items: {$ref: "#/components/schemas/CrashThread"}, description: The crashed one first}
        modules: {type: array, items: {$ref: "#/components/schemas/CrashModule"}}
        annotations: {$ref: "#/components/schemas/Labels"}
        attachments: {type: array, items: {$ref: "#/components/schemas/Attachment"}}
        breadcrumbs: {type: array, items: {$ref: "#/components/schemas/Breadcrumb"}, description: Oldest first}
        request: {$ref: "#/components/schemas/CrashRequest"}
        user: {$ref: "#/components/schemas/SentValues"}
        tags: {$ref: "#/components/schemas/SentValues"}
        contexts: {$ref: "#/components/schemas/SentValues"}
        extra: {$ref: "#/components/schemas/SentValues"}
    CrashFlame:
      type: object
      allOf:
        - $ref: "#/components/schemas/CrashAnswer"
        - $ref: "#/components/schemas/Tree"
      required: [type, unit, kind, functions]
      properties:
        type: {type: string}
        unit: {type: string}
        kind: {type: string, enum: [amount, level]}
        functions: {type: array, items: {$ref: "#/components/schemas/Function"}, description: The 20 hottest}
    CrashTimeline:
      type: object
      allOf:
        - $ref: "#/components/schemas/Recording"
        - $ref: "#/components/schemas/CrashAnswer"

    # Symbols
    SymbolFile:
      type: object
      required: [kind, debug_id, build_id, name, cpu, detail, functions, lines, inlined_calls, unwind_rules, bytes,
        stored_ns]
      properties:
        kind: {type: string, enum: [native, sourcemap, proguard]}
        debug_id: {type: string}
        build_id: {type: [string, "null"]}
        name: {type: string}
        cpu: {type: string, enum: [x86-64, arm64, x86, other]}
        detail: {type: string, enum: [none, exports, functions, lines, inlined]}
        functions: {type: integer}
        lines: {type: integer}
        inlined_calls: {type: integer}
        unwind_rules: {type: integer}
        bytes: {type: integer, description: As it is stored}
        stored_ns: {type: integer, description: In Unix nanoseconds}
    SymbolReceipt:
      type: object
      required: [result, file, warnings]
      properties:
        result: {type: string, enum: [stored, merged, unchanged]}
        file: {$ref: "#/components/schemas/SymbolFile"}
        warnings: {type: array, items: {type: string}}
    SymbolFiles:
      type: object
      required: [count, bytes, files, unreadable]
      properties:
        count: {type: integer, description: Before the limit}
        bytes: {type: integer}
        files: {type: array, items: {$ref: "#/components/schemas/SymbolFile"}}
        unreadable: {type: array, items: {type: string}, description: The debug ids of damaged ones}
    SymbolDeletion:
      type: object
      required: [deleted]
      properties:
        deleted: {type: integer}
    MissingModule:
      type: object
      required: [name, build_id, debug_id, crashes, self, total, share]
      properties:
        name: {type: string}
        build_id: {type: [string, "null"]}
        debug_id: {type: [string, "null"]}
        crashes: {type: integer, description: With an unnamed code frame of it on the crashed thread}
        self: {type: integer, description: Samples that end in such a code frame}
        total: {type: integer, description: Samples that pass through one}
        share: {type: number, description: "The total, as a part of the whole"}
    SourceText:
      type: object
      allOf:
        - $ref: "#/components/schemas/Answer"
      required: [file, debug_id, builds, text]
      properties:
        pending: {type: boolean, description: A debuginfod server is being asked for the text}
        file: {type: string}
        debug_id: {type: [string, "null"], description: Of the build whose samples in the file weigh most}
        builds: {type: integer, description: How many builds have samples in the file}
        text: {type: [string, "null"]}
    MissingSymbols:
      type: object
      allOf:
        - $ref: "#/components/schemas/SampleAnswer"
      required: [total, crashes, count, modules]
      properties:
        total: {type: integer}
        crashes: {type: integer}
        count: {type: integer, description: Before the limit}
        modules: {type: array, items: {$ref: "#/components/schemas/MissingModule"}}

    # Steering
    Capture:
      description: Null if there is none.
      type: [object, "null"]
      required: [id, rate, remaining_ms, upload_interval_ms]
      properties:
        id: {type: string, description: The order's}
        rate: {type: integer, description: In Hz. The client lowers it to its own ceiling}
        remaining_ms: {type: integer}
        upload_interval_ms: {type: integer, description: Upload at least this often meanwhile}
    Steering:
      description: What the client should be doing now. Only for one whose Stackwell-Client header takes orders.
      type: object
      required: [enabled, capture]
      properties:
        enabled: {type: boolean}
        capture: {$ref: "#/components/schemas/Capture"}
    Order:
      type: object
      required: [id, action, selector, rate, created_ns, expires_ns]
      properties:
        id: {type: string}
        action: {type: string, enum: [capture, stop, disable, enable]}
        selector: {type: string}
        instance_count: {type: integer, description: Only if it names instances}
        instances:
          description: "Each of their services, and the first 50 of them in all"
          type: object
          additionalProperties: {type: array, items: {type: string}}
        rate: {type: [integer, "null"], description: Of a capture}
        created_ns: {type: integer, description: In Unix nanoseconds}
        expires_ns: {type: [integer, "null"], description: Null for never}
    OrderReceipt:
      type: object
      required: [order, clients, disabled_clients]
      properties:
        order: {$ref: "#/components/schemas/Order"}
        clients: {type: integer, description: The listed clients that will follow it}
        disabled_clients: {type: integer, description: "Those that match a capture, but are disabled"}
    StandingOrder:
      type: object
      allOf:
        - $ref: "#/components/schemas/Order"
      required: [remaining_ns, selected_clients, clients]
      properties:
        remaining_ns: {type: [integer, "null"]}
        selected_clients: {type: integer, description: The listed clients that match and take orders}
        clients: {type: integer, description: Those of them for which no other order overrides it}
    Orders:
      type: object
      required: [orders, finished]
      properties:
        orders: {type: array, items: {$ref: "#/components/schemas/StandingOrder"}}
        finished: {type: array, items: {$ref: "#/components/schemas/Order"}, description: "The latest captures that are over. expires_ns is when each ended"}
    Client:
      description: As it last described itself. What it did not say is null.
      type: object
      required: [labels, library, state, rate, max_rate, steering, order, ordered, last_seen_ns]
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        library: {type: [string, "null"]}
        state: {type: [string, "null"], description: "recording, paused or disabled"}
        rate: {type: [integer, "null"]}
        max_rate: {type: [integer, "null"]}
        steering: {type: boolean, description: It takes orders}
        order: {type: [string, "null"], description: The capture that it follows}
        ordered: {type: [string, "null"], enum: [capture, disable, null], description: What the orders in force ask of it}
        last_seen_ns: {type: integer, description: In Unix nanoseconds}
    Clients:
      type: object
      required: [count, clients]
      properties:
        count: {type: integer, description: Before the limit}
        clients: {type: array, items: {$ref: "#/components/schemas/Client"}}

    # Scraping and access
    ScrapedProfile:
      type: object
      required: [name, health, error, last_scrape_ns, last_success_ns, duration_ns, bytes, scrapes, failures]
      properties:
        name: {type: string}
        health: {type: string, enum: [up, down, unknown]}
        error: {type: [string, "null"], description: Why it is down}
        last_scrape_ns: {type: [integer, "null"], description: "When the last scrape began, in Unix nanoseconds"}
        last_success_ns: {type: [integer, "null"]}
        duration_ns: {type: [integer, "null"]}
        bytes: {type: [integer, "null"]}
        scrapes: {type: integer, description: Since the collector started}
        failures: {type: integer}
    Target:
      type: object
      required: [number, url, labels, interval_ns, health, last_scrape_ns, profiles]
      properties:
        number: {type: integer, description: "Its place in the list, from 1"}
        url: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
        interval_ns: {type: integer}
        health: {type: string, enum: [up, partial, down, unknown]}
        last_scrape_ns: {type: [integer, "null"], description: Of any of its profiles}
        profiles: {type: array, items: {$ref: "#/components/schemas/ScrapedProfile"}}
    Targets:
      type: object
      required: [target_count, health_counts, targets]
      properties:
        target_count: {type: integer, description: Of all pages}
        health_counts: {type: object, additionalProperties: {type: integer}, description: "By health, whatever the parameters"}
        targets: {type: array, items: {$ref: "#/components/schemas/Target"}}
        discovery:
          description: The tenant's sources of targets. Only with --discover
          type: array
          items:
            type: object
            required: [number, kind, health, error, targets, skipped]
            properties:
              number: {type: integer, description: "Its place among the sources, from 1"}
              kind: {type: string, enum: [kubernetes, file, http]}
              health: {type: string, enum: [up, down, unknown]}
              error: {type: [string, "null"]}
              targets: {type: integer, description: "Those that it gives, whichever gateway scrapes them"}
              skipped:
                type: array
                items:
                  type: object
                  required: [name, count, reason]
                  properties:
                    name: {type: string, description: "NAMESPACE/POD, or the file"}
                    count: {type: integer}
                    reason: {type: string, description: Of the first}
    Session:
      type: object
      required: [tokens, tenant, scopes]
      properties:
        tokens: {type: boolean, description: The collector needs them}
        user: {type: string, description: Whom a trusted proxy has signed in; absent with a token}
        tenant: {type: string}
        scopes: {type: array, items: {type: string, enum: [upload, read, admin, symbols, triage]}}
