# No `cores` here: this profile overrides any other, and a cluster's jobs would be cut down to this machine's cores.
# Each rule's params hold a version that stands for its code, so reinstalling avcap reruns nothing.
rerun-triggers: [mtime, params, input]
rerun-incomplete: true
quiet: [rules, host]
