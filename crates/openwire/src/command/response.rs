//! The answers to requests.

use crate::wire::structure;
use crate::{DataStructure, Exception};

structure! {
    /// The request was done.
    pub struct Response {
        /// The request's id.
        correlation_id: i32,
    }

    /// The request failed.
    pub struct ExceptionResponse {
        /// The request's id.
        correlation_id: i32,
        /// Why.
        exception: Exception,
    }

    /// The request was done, and returns an object.
    pub struct DataResponse {
        /// The request's id.
        correlation_id: i32,
        /// The object.
        data: Option<DataStructure>,
    }

    /// The request was done, and returns objects.
    pub struct DataArrayResponse {
        /// The request's id.
        correlation_id: i32,
        /// The objects. Java's XA recovery fails on a null array, so an empty one is written as such.
        data: Vec<DataStructure>,
    }

    /// The request was done, and returns a number.
    pub struct IntegerResponse {
        /// The request's id.
        correlation_id: i32,
        /// The number.
        result: i32,
    }
}
