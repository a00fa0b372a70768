# This check calls the first tool with no arguments and accepts no JSON-RPC error.
# Every research tool has a required argument, and its absence is error -32602.
server:
  - http-header-validation:sep-2243-server-accepts-whitespace-header-value
