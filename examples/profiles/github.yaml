# A sender in GitHub's style: the payload is the whole body, the secret is any text, and nothing is retried by itself.
profiles:
  github:
    body: raw
    headers:
      X-GitHub-Event: "{event_type}"
      X-GitHub-Delivery: "{delivery_id}"
    signature:
      header: X-Hub-Signature-256
      key: text
      signed: "{body}"
      value: "sha256={hex}"
    timeout: 10s
