# Shows one fixed set of demonstrations with every row. The set is found by trying typical rows with
# the model on held-out pool rows, which takes extra requests.
name: fcg
clusters: 8 # in each group x label cell
per_cluster: 5
rounds: 10
held_out: 60
