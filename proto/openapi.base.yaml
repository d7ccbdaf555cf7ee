# The part of the OpenAPI document that no .proto file declares: the conventions, the refusals,
# and what receivers are sent. `make generate` adds the routes, and writes openapi.json.
# A gateway derives the webhooks' headers and bodies from the profiles. Those here give the components their
# released names and serve readers of the file; a test in gateway/internal/reference holds them to the built-in profiles.
openapi: 3.1.0
info:
  title: Postrider API
  version: v1
  description: >-
    Postrider delivers an operator's events to its customers' webhooks. Send a key as `Authorization: Bearer <key>`.


    Times are RFC 3339 in UTC, an unset value is `null`, and an empty list is `[]`. An unknown field in a request is
    refused. Answers may gain fields. A list that has more gives `next_offset`; pass it as `offset`.


    A webhook is one POST. The workspace's profile sets its headers, its signatures, and the body that wraps the event's `data`.
    A running gateway's `/openapi.json` also describes the operator's own profiles and event types.
servers:
  - url: /
# The groups of routes, in the reader's order. `services` says whose routes each holds, and is not published.
tags:
  - name: Subscriptions
    description: "Where to send, and which events. The dashboard calls a subscription an endpoint."
    services: [WebhookService]
  - name: Deliveries and events
    description: "What was sent, what waits, and sending it again."
    services: [DeliveryService]
  - name: Tests, health and recovery
    description: "Try a receiver, see how it is doing, and catch it up."
    services: [ReceiverService]
  - name: Event types
    description: "The catalogue of what is published."
    services: [EventTypeService]
  - name: Filters
    description: "Check a filter before you use it."
    services: [FilterService]
  - name: Secret rotation
    description: "Replace a signing key in two steps, so that the receiver can be made ready first."
    services: [RotationService]
  - name: Pulling
    description: "Fetch the deliveries of a subscription whose `destination` is `pull`."
    services: [PullService]
  - name: Incidents
    description: "The periods in which a receiver was failing, at most five seconds behind."
    services: [IncidentService]
  - name: Metrics
    description: "Totals, success rates and latency, at most five seconds behind."
    services: [MetricsService]
  - name: Audit trail
    description: "Who changed what, at most five seconds behind."
    services: [AuditService]
  - name: Account
    description: "What your key may do, and your limits."
    services: [AccountService]
  - name: Saved searches
    description: "Named subscriptions that start with recent matches."
    services: [SavedSearchService]
  - name: Price watches
    description: "Be told when a price falls below your target."
    services: [WatchlistService]
  - name: Parcel API
    description: "A second view of subscriptions, for parcel data, and the directory of parcels."
    services: [EndpointService, EndpointActivityService, ParcelService]
  - name: Publishing
    description: "For the operator. An event is on disk before the answer is sent."
    services: [PublishService]
  - name: Workspaces
    description: "For the operator. There is one for each customer."
    services: [WorkspaceService, LimitService, BacklogService]
  - name: API keys
    description: "For the operator. Only their hashes are stored."
    services: [KeyService]
  - name: Portal links
    description: "For the operator. Sign a customer in to the dashboard."
    services: [SessionService]
  - name: Signing keys
    description: "For the operator. The key pairs that sign in profiles with `key: operator`."
    services: [SigningKeyService]
  - name: Erasure
    description: "For the operator. Honour a deletion request, for a workspace, an event or a subject."
    services: [ErasureService, EventErasureService]
  - name: Import
    description: "For the operator. Move subscribers in and out, with their ids and secrets."
    services: [ImportService]
paths: {}

webhooks:
  webhook.test:
    post:
      summary: A test that the subscription's owner asked for
      description: It is sent whatever the subscription's events and filter.
      parameters: &delivery-headers
        - $ref: "#/components/parameters/WebhookId"
        - $ref: "#/components/parameters/WebhookTimestamp"
        - $ref: "#/components/parameters/WebhookSignature"
        - $ref: "#/components/parameters/PropRavenSignature"
        - $ref: "#/components/parameters/PropRavenDeliveryId"
        - $ref: "#/components/parameters/PropRavenAttempt"
        - $ref: "#/components/parameters/MoxladeSignature"
        - $ref: "#/components/parameters/HintadataSignature"
        - $ref: "#/components/parameters/HintadataEventId"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - {$ref: "#/components/schemas/StandardBody", properties: {data: {$ref: "#/components/schemas/TestData"}}}
                - {$ref: "#/components/schemas/EventBody", properties: {data: {$ref: "#/components/schemas/TestData"}}}
                - $ref: "#/components/schemas/FlatBody"
                - $ref: "#/components/schemas/MatchBody"
                - $ref: "#/components/schemas/TestData"
            example:
              type: webhook.test
              timestamp: "2026-03-01T09:30:00Z"
              data:
                test: true
      responses: &receiver-answers
        2XX: {description: The delivery is done. The body of the answer is ignored.}
        default: {description: The attempt failed. The profile says whether and when another follows.}
  webhook.incident.opened:
    post:
      summary: A subscription's receiver is failing
      description: It goes to the workspace's other subscriptions that name this type exactly.
      parameters: *delivery-headers
      requestBody:
        required: true
        content:
          application/json:
            schema: &incident-body
              anyOf:
                - {$ref: "#/components/schemas/StandardBody", properties: {data: {$ref: "#/components/schemas/IncidentData"}}}
                - {$ref: "#/components/schemas/EventBody", properties: {data: {$ref: "#/components/schemas/IncidentData"}}}
                - $ref: "#/components/schemas/FlatBody"
                - $ref: "#/components/schemas/MatchBody"
                - $ref: "#/components/schemas/IncidentData"
            example:
              type: webhook.incident.opened
              timestamp: "2026-03-01T09:30:00Z"
              data:
                incident_id: wi_01jn8k4v2d
                subscription_id: orders
                cause: failed
                error_code: http
                http_status: 500
                opened_at: "2026-02-28T09:30:00Z"
                resolved_at: null
      responses: *receiver-answers
  webhook.incident.reminder:
    post:
      summary: An incident is still open
      description: It comes daily until the incident is acknowledged. It goes to the workspace's other subscriptions that name this type exactly.
      parameters: *delivery-headers
      requestBody:
        required: true
        content:
          application/json:
            schema: *incident-body
            example:
              type: webhook.incident.reminder
              timestamp: "2026-03-01T09:30:00Z"
              data:
                incident_id: wi_01jn8k4v2d
                subscription_id: orders
                cause: failed
                error_code: http
                http_status: 500
                opened_at: "2026-02-28T09:30:00Z"
                resolved_at: null
      responses: *receiver-answers
  webhook.incident.resolved:
    post:
      summary: A failing receiver has taken a delivery again
      description: It goes to the workspace's other subscriptions that name this type exactly.
      parameters: *delivery-headers
      requestBody:
        required: true
        content:
          application/json:
            schema: *incident-body
            example:
              type: webhook.incident.resolved
              timestamp: "2026-03-01T09:30:00Z"
              data:
                incident_id: wi_01jn8k4v2d
                subscription_id: orders
                cause: failed
                error_code: http
                http_status: 500
                opened_at: "2026-02-28T09:30:00Z"
                resolved_at: "2026-03-01T09:30:00Z"
      responses: *receiver-answers
  watchlist.triggered:
    post:
      summary: A price fell below a watch's target
      description: If it is still unsent when its snapshot expires or gets another revision, it is cancelled.
      parameters: *delivery-headers
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - {$ref: "#/components/schemas/StandardBody", properties: {data: {$ref: "#/components/schemas/WatchlistData"}}}
                - {$ref: "#/components/schemas/EventBody", properties: {data: {$ref: "#/components/schemas/WatchlistData"}}}
                - $ref: "#/components/schemas/FlatBody"
                - $ref: "#/components/schemas/MatchBody"
                - $ref: "#/components/schemas/WatchlistData"
            example:
              type: watchlist.triggered
              timestamp: "2026-03-01T09:30:00Z"
              data:
                watchlist_id: wl_01jn8k4v2d
                canonical_product_id: espresso-grinder
                price: 249.9
                target_price: 250
                currency: EUR
                revision: "2"
                observed_at: "2026-03-01T09:30:00Z"
      responses: *receiver-answers
  search.matched:
    post:
      summary: An event matched, told in the `match` body form
      description: Only profiles with that form send it, in place of every event but tests and incidents. `GET /v1/feed/{subject}` has the event's data.
      parameters: *delivery-headers
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/MatchBody", properties: {payload: {$ref: "#/components/schemas/MatchData"}}}
            example:
              event_type: search.matched
              entity_type: run
              entity_id: 1772357400000000
              from_state: null
              to_state: matched
              occurred_at: "2026-03-01 09:30:00.000+00"
              payload: {upwork_id: job_7310, mission: django-apis}
      responses: *receiver-answers

components:
  securitySchemes:
    workspaceKey:
      type: http
      scheme: bearer
      description: One customer's key, live or test. A route names the scope that it needs; a write scope includes reading.
    publisherKey:
      type: http
      scheme: bearer
      description: It may publish, and do nothing else.
    operatorKey:
      type: http
      scheme: bearer
      description: >-
        The operator key, or an `admin` key: it may do everything. A `viewer` key may read, and a `support` key may also test, retry,
        recover and make portal links. On a workspace's routes each needs the header `Postrider-Workspace`.

  parameters:
    Workspace:
      name: Postrider-Workspace
      in: header
      description: "The id of the workspace to act in. The operator key needs it; a workspace key does not."
      schema: {type: string}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: "For 24 hours, the same key and request get the first successful answer again, with no second effect."
      schema: {type: string}
    PublishIdempotencyKey:
      name: Idempotency-Key
      in: header
      description: "Events without an `id` get one derived from this key, so repeating the request queues nothing."
      schema: {type: string}
    WebhookId:
      name: webhook-id
      in: header
      description: "Profile `standard`: the event's id, the same in every attempt."
      schema: {type: string}
    WebhookTimestamp:
      name: webhook-timestamp
      in: header
      description: "Profile `standard`: the attempt's time, in Unix seconds."
      schema: {type: string}
    WebhookSignature:
      name: webhook-signature
      in: header
      description: "Profile `standard`: as in Standard Webhooks 1.0. After a rotation it holds two signatures, with a space between."
      schema: {type: string}
    PropRavenSignature:
      name: X-PropRaven-Signature
      in: header
      description: "Profile `propraven`: `t=<milliseconds>,v1=<hex>`, the HMAC-SHA256 of `<t>.<body>` under the whole secret."
      schema: {type: string}
    PropRavenDeliveryId:
      name: X-PropRaven-Delivery-Id
      in: header
      description: "Profile `propraven`: the delivery's id."
      schema: {type: string}
    PropRavenAttempt:
      name: X-PropRaven-Attempt
      in: header
      description: "Profile `propraven`: the attempt's number, from 1."
      schema: {type: string}
    MoxladeSignature:
      name: X-Moxlade-Signature
      in: header
      description: "Profile `moxlade`: `t=<seconds>,v1=<hex>`, the HMAC-SHA256 of `<t>.<body>` under the whole secret."
      schema: {type: string}
    HintadataSignature:
      name: X-Webhook-Signature
      in: header
      description: "Profile `hintadata`: `t=<seconds>,v1=<hex>`, the HMAC-SHA256 of `<t>.<body>` under the whole secret."
      schema: {type: string}
    HintadataEventId:
      name: Idempotency-Key
      in: header
      description: "Profile `hintadata`: the event's id, the same in every attempt."
      schema: {type: string}

  responses:
    Problem400:
      description: The request is malformed, or a field is unknown or wrong.
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [invalid_request]}}
    Problem401:
      description: The key is missing, unknown or revoked.
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [unauthenticated]}}
    Problem403:
      description: The key or the plan does not allow this.
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [scope_missing, entitlement_missing, endpoint_quota_exceeded]}}
    Problem404:
      description: There is no such record in this workspace and mode.
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [not_found]}}
    Problem409:
      description: The present state, or an earlier request, rules this out.
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [conflict, idempotency_conflict, not_retryable, replay_limit]}}
    Problem413:
      description: The body, or a part of it, is over its limit.
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [too_large]}}
    Problem415:
      description: The body is compressed. Send it without a Content-Encoding.
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [unsupported_encoding]}}
    Problem422:
      description: The request is well formed, but what it names or holds cannot be used.
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [destination_denied, parcel_identity_unresolved, source_unavailable, schema_violation]}}
    Problem429:
      description: A rate limit or the day's quota is used up.
      headers: &retry-after
        Retry-After:
          description: How many seconds to wait, where waiting helps.
          schema: {type: integer}
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [rate_limited, quota_exceeded]}}
    Problem500:
      description: Postrider failed. The cause is in its log.
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [internal]}}
    Problem503:
      description: Something that this call needs is down, or not set up.
      headers: *retry-after
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
            properties: {code: {enum: [unavailable, delivery_unavailable]}}

  schemas:
    Problem:
      type: object
      description: A refusal, as `application/problem+json` (RFC 9457).
      properties:
        type: {type: string, description: A URI for the kind of problem. Programs should read `code`.}
        title: {type: string, description: The name of the HTTP status.}
        status: {type: integer, description: The HTTP status.}
        detail: {type: string, description: "The cause and the cure, for people."}
        code: {type: string, description: "The kind of refusal, for programs. It never changes."}
        reason: {type: string, description: "Tells apart some refusals that share a code, for programs. Most have none."}
        errors:
          type: array
          description: The bad fields, up to 20. A refusal that is about no field has none.
          items:
            type: object
            description: One bad field.
            properties:
              field: {type: string, description: "Its path in the request, such as `auth.client_id` or `events[2]`."}
              message: {type: string, description: "What is wrong with it, and the cure. A filter's has the line and column."}
            required: [field, message]
      required: [type, title, status, detail, code]

    StandardBody:
      title: standard
      type: object
      description: The body under the profile `standard`.
      properties:
        type: &event-type {type: string, description: The event's type.}
        timestamp: &occurred-at {type: string, format: date-time, description: When the event happened.}
        data: &data {type: object, description: "The event's data, byte for byte as it was published."}
      required: [type, timestamp, data]
    EventBody:
      title: event
      type: object
      description: The body under the profile `hintadata`.
      properties:
        id: &event-id {type: string, description: "The event's id, the same in every attempt."}
        type: *event-type
        created_at: *occurred-at
        data: *data
      required: [id, type, created_at, data]
    FlatBody:
      title: flat
      type: object
      description: The body under the profile `propraven`. The members of the event's data follow these, which win a clash.
      properties:
        event_id: *event-id
        event_type: *event-type
        occurred_at: *occurred-at
        delivery_attempt: {type: integer, format: int64, description: "The attempt's number, from 1."}
        canonical_id: {description: "`state_fips:county_fips:parcel_id`, for an endpoint whose filter is `parcel_ids`."}
      required: [event_id, event_type, occurred_at, delivery_attempt]
      additionalProperties: true
    MatchBody:
      title: match
      type: object
      description: The body under the profile `moxlade`.
      properties:
        event_type: {type: string, description: "`search.matched`, or the type of a test or incident event."}
        entity_type: {type: string, const: run, description: Always `run`.}
        entity_id: {type: integer, format: int64, description: "The match's number, the same in every attempt."}
        from_state: {type: "null", description: Always null.}
        to_state: {type: string, const: matched, description: Always `matched`.}
        occurred_at: {type: string, description: "When it matched, such as `2026-03-01 09:30:00.000+00`."}
        payload: {type: object, description: "What matched, or the data of a test or incident event."}
      required: [event_type, entity_type, entity_id, from_state, to_state, occurred_at, payload]

    TestData:
      type: object
      description: The data of a test event.
      properties:
        test: {type: boolean, const: true, description: Always true.}
      required: [test]
    IncidentData:
      type: object
      description: The data of an event about an incident.
      properties:
        incident_id: {type: string, description: The incident's id.}
        subscription_id: {type: string, description: The subscription whose receiver failed.}
        cause: {type: string, enum: [failed, held, cooldown, gone, failing], description: What opened the incident.}
        error_code: {type: [string, "null"], description: The error code of the attempt that opened it.}
        http_status: {type: [integer, "null"], description: "The HTTP status of that attempt, if it was answered."}
        opened_at: {type: string, format: date-time, description: When the incident opened.}
        resolved_at: {type: [string, "null"], format: date-time, description: When it was resolved. It is null until then.}
      required: [incident_id, subscription_id, cause, error_code, http_status, opened_at, resolved_at]
    WatchlistData:
      type: object
      description: The data of a watch that fired.
      properties:
        watchlist_id: {type: string, description: The watch's id.}
        canonical_product_id: {type: string, description: The product that it watches.}
        price: {type: number, description: "The new price, as an exact decimal."}
        target_price: {type: number, description: "The watch's target, as an exact decimal."}
        currency: {type: [string, "null"], description: The snapshot's currency.}
        revision: {type: string, description: The snapshot's revision.}
        observed_at: {type: string, format: date-time, description: When the price was seen.}
      required: [watchlist_id, canonical_product_id, price, target_price, currency, revision, observed_at]
    MatchData:
      type: object
      description: What matched, in the `match` body form.
      properties:
        upwork_id: {type: string, description: "The event's subject, or else its id."}
        mission: {type: [string, "null"], description: The saved search's slug.}
      required: [upwork_id, mission]
