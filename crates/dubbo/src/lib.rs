//! Calls Apache Dubbo providers.
