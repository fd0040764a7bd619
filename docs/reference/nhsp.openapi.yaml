openapi: 3.0.3
info:
  title: slimhub as an NHSP node
  version: "1"
  description: A record is a pending chunk. nhsp.md gives the promises and the limits.
  license: {name: Apache-2.0}
security:
  - bearer: []
  - {} # a hub on loopback may have no token
paths:
  /sync/snapshot:
    get:
      operationId: snapshot
      summary: Every pending chunk that arrived after a time, oldest first
      parameters:
        - name: since
          in: query
          description: Unix milliseconds. Pass the last answer's maxUpdatedAt to miss nothing.
          schema: {type: integer, format: int64, minimum: 0, default: 0}
      responses:
        "200":
          description: Streamed, and gzipped on request. An answer that is cut off has failed.
          headers: &ring
            Slimhub-Ring-Id: {$ref: "#/components/headers/RingId"}
            Slimhub-Instance-Id: {$ref: "#/components/headers/InstanceId"}
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [records, maxUpdatedAt]
                properties:
                  records: {type: array, items: {$ref: "#/components/schemas/Record"}}
                  maxUpdatedAt: {type: integer, format: int64, description: "The last record's updatedAt or, with none, since."}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /sync/events:
    get:
      operationId: events
      summary: One create event for each pending chunk after a seq, in order
      parameters:
        - name: since
          in: query
          description: The seq of the last event that was handled.
          schema: {type: integer, format: int64, minimum: 0, default: 0}
        - name: limit
          in: query
          schema: {type: integer, format: int64, minimum: 1, default: 100}
        - name: types
          in: query
          description: A hub has only create events.
          explode: false
          schema: {type: array, items: {type: string, enum: [create, update, delete]}}
      responses:
        "200":
          description: A page may end early at a size limit. Only an empty page means that there is no more.
          headers: *ring
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [events, maxSeq]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  maxSeq: {type: integer, format: int64, description: "The hub's newest seq, not the page's last."}
                  unreadable:
                    description: The first pending chunk that this page passed over, because the disk cannot read it. Ask for it again later.
                    type: object
                    additionalProperties: false
                    required: [seq, id]
                    properties:
                      seq: {type: integer, format: int64, description: "Its seq or, with an empty id, the lowest that it may have."}
                      id: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /record:
    post:
      operationId: store
      summary: Store a chunk
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [id, data]
              properties:
                id: {$ref: "#/components/schemas/Id"}
                data: {type: string, format: byte, minLength: 4}
                deleted: {type: boolean, enum: [false]}
      responses:
        "200":
          description: >-
            The chunk is on stable storage. A repeated id gets the record that was stored first or,
            if that is no longer pending, its own data with an updatedAt of 0.
          headers: *ring
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Record"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408":
          description: The body stopped coming.
          headers: *ring
          content: &error
            application/json:
              schema: {$ref: "#/components/schemas/Error"}
        "413":
          description: The chunk is over --max-chunk.
          headers: *ring
          content: *error
        "503": {$ref: "#/components/responses/Unavailable"}
  /record/{id}:
    delete:
      operationId: confirm
      summary: Confirm a chunk, so that it leaves the hub
      parameters:
        - {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/Id"}}
      responses:
        "200":
          description: The confirmation is durable, or the id is unknown.
          headers: *ring
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [success]
                properties:
                  success: {type: boolean, enum: [true]}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  headers:
    RingId:
      description: The ring's identity. When it changes, a reader's cursors are void.
      required: true
      schema: {$ref: "#/components/schemas/Id"}
    InstanceId:
      description: Random at each start of the hub. When it changes, the ring may have been restored from a copy.
      required: true
      schema: {$ref: "#/components/schemas/Id"}
  responses:
    BadRequest:
      description: A bad id, number, query, JSON or base64, an empty chunk, a deleted record, or any category.
      headers: *ring
      content: *error
    Unauthorized:
      description: The token is missing or wrong.
      headers: *ring
      content: *error
    Forbidden:
      description: The hub has no token, and the request has an Origin, or a Host other than localhost or an IP address.
      headers: *ring
      content: *error
    Unavailable:
      description: The hub is full, busy or stopping. Send the request again.
      headers:
        Slimhub-Ring-Id: {$ref: "#/components/headers/RingId"}
        Slimhub-Instance-Id: {$ref: "#/components/headers/InstanceId"}
        Retry-After: {required: true, description: Seconds., schema: {type: integer}}
      content: *error
  schemas:
    Id: {type: string, pattern: "^[0-9a-fA-F]{32}$"}
    Record:
      type: object
      additionalProperties: false
      required: [id, data, updatedAt]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        data: {type: string, format: byte, description: The chunk.}
        updatedAt: {type: integer, format: int64, description: "Its arrival, in Unix milliseconds."}
    Event:
      type: object
      additionalProperties: false
      required: [seq, type, recordId, snapshot, ts]
      properties:
        seq: {type: integer, format: int64, minimum: 1}
        type: {type: string, enum: [create]}
        recordId: {$ref: "#/components/schemas/Id"}
        snapshot: {$ref: "#/components/schemas/Record"}
        ts: {type: integer, format: int64, description: The record's updatedAt.}
    Error:
      type: object
      additionalProperties: false
      required: [error, message]
      properties:
        error:
          type: string
          enum: [bad-query, bad-number, bad-json, bad-id, bad-base64, empty, deleted, unauthorized, forbidden,
                 not-found, bad-method, timeout, too-large, full, busy, io]
        message: {type: string}
