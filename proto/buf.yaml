version: v2
modules:
  - path: .
    excludes: [third_party]
    lint:
      use: [STANDARD]
      # A method that creates, reads or changes a record answers with that record.
      except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME]
    breaking:
      use: [FILE]
  # Printed from Go modules by `make generate`.
  - path: third_party
    lint:
      use: [PACKAGE_DEFINED]
