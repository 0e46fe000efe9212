/* Takes the place of ALSA's `hw` plugin: card C, device D opens the PCM that the test has named C_D. */
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>

SND_PCM_PLUGIN_DEFINE_FUNC(hw) {
    snd_config_t *setting;
    char *card;
    long device = 0;
    char stand_in[64];
    if (snd_config_search(conf, "card", &setting) || snd_config_get_ascii(setting, &card)) return -EINVAL;
    if (!snd_config_search(conf, "device", &setting) && snd_config_get_integer(setting, &device)) return -EINVAL;
    snprintf(stand_in, sizeof stand_in, "%s_%ld", card, device);
    free(card);
    return snd_pcm_open_lconf(pcmp, stand_in, stream, mode, root);
}

SND_PCM_PLUGIN_SYMBOL(hw);
