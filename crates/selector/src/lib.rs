//! The JMS selector language.
