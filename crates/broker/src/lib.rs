//! Destinations, subscriptions, dispatch, transactions and flow control.
