"""An independent implementation of the product's rules, for the tests to compare against.

Nothing here is incremental or shares code with the product: each response is computed from the
whole list of fights. It handles only well-formed packets and requests.

    records = Records()
    records.add(packet)                 # packets.py normalizes and merges; records.py keeps them
    Routes(records, now).get("/v1/worlds/ru/pvp", by="spec")    # routes.py, on ratings.py

support/differential.py applies each action to the product and to this model.
"""
