use std::error::Error;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// The API server answered with an error.
    #[error("{message}")]
    Status { code: u16, message: String, causes: Vec<String> },
    /// No answer came, so a write may or may not have happened.
    #[error("no answer from the API server: {0}")]
    NoAnswer(String),
    /// Nothing was sent.
    #[error("{0}")]
    Unusable(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::NoAnswer(_) | Self::Unusable(_) => None,
        }
    }

    pub(super) fn no_answer(error: impl Error) -> Self {
        let mut cause: &dyn Error = &error;
        while let Some(source) = cause.source() {
            cause = source;
        }
        Self::NoAnswer(cause.to_string())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status {
                code: status.code,
                message: status.message,
                causes: status
                    .details
                    .into_iter()
                    .flat_map(|details| details.causes)
                    .map(|cause| cause.reason)
                    .collect(),
            },
            // The plugin's output is part of this error, and may hold a token.
            kube::Error::Auth(_) => {
                Self::Unusable("the kubeconfig's credentials could not be obtained".to_owned())
            }
            other => Self::no_answer(other),
        }
    }
}
