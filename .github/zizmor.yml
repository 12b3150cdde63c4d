rules:
  unpinned-uses:
    config:
      policies:
        # The examples' placeholder for a release commit.
        OWNER/proofrun/*: ref-pin
        "*": hash-pin
