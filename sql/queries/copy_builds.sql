COPY builds (fingerprint, items)
FROM STDIN (FORMAT binary)
