//! A run's only door: the model proxy and its meter, the tools, and the network.
