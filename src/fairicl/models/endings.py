from fairicl.models.replies import reply_of

__all__ = ["reply_of"]
